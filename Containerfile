# Any Linux image with glibc, a shell, and Python 3.11 or newer with its venv module.
ARG BASE=python:3.11-slim

# Empty, unless `make image WHEELS=FOLDER` puts that folder in its place.
FROM scratch AS wheels
WORKDIR /

FROM ${BASE} AS build
ARG PIP_INDEX_URL
ARG PIP_NO_INDEX
COPY pyproject.toml constraints.txt README.md /source/
COPY cranesched /source/cranesched
RUN --mount=type=bind,from=wheels,target=/wheels \
    python3 -m venv /opt/cranesched \
 && /opt/cranesched/bin/pip install --quiet --no-cache-dir --no-compile --find-links /wheels \
      --constraint /source/constraints.txt /source \
 && /opt/cranesched/bin/pip uninstall --quiet --yes pip setuptools
# Tests, sources and headers are never loaded. Nor are CEL's separate extensions: ours are in its main library.
RUN cd /opt/cranesched/lib/python3*/site-packages \
 && rm -r cel_expr_python/ext \
 && find . -type d -name tests -prune -exec rm -r {} + \
 && find . -type f \( -name '*.pyi' -o -name '*.pyx' -o -name '*.pxd' -o -name '*.[ach]' \) -delete
# Kernels compiled for the builder's own processor would be compiled again on any other.
ENV NUMBA_CPU_NAME=generic PYTHONPYCACHEPREFIX=/opt/cranesched/bytecode
# An image keeps file times to the second, and both caches are valid only while those are unchanged.
# Importing every module leaves bytecode for just the parts of the libraries that are used.
RUN find /opt/cranesched -name '*.py' -exec touch -d @1000000000 {} + \
 && /opt/cranesched/bin/python -P -m cranesched.kernels \
 && /opt/cranesched/bin/python -P -c 'import cranesched, pkgutil; [__import__(module.name) \
      for module in pkgutil.walk_packages(cranesched.__path__, "cranesched.") if "__main__" not in module.name]'

FROM ${BASE}
COPY --from=build /opt/cranesched /opt/cranesched
ENV NUMBA_CPU_NAME=generic PYTHONPYCACHEPREFIX=/opt/cranesched/bytecode
ENV PATH=/opt/cranesched/bin:${PATH:-/usr/local/bin:/usr/bin:/bin}
USER 65532:65532
EXPOSE 10259
ENTRYPOINT ["cranesched"]
CMD ["run"]
