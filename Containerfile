ARG BASE=python:3.11-slim

FROM ${BASE} AS build
# Kernels compiled for the builder's own processor would be compiled again on any other.
ENV NUMBA_CPU_NAME=generic
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY cranesched cranesched
RUN python -m venv /opt/cranesched
RUN /opt/cranesched/bin/pip install --no-cache-dir --constraint constraints.txt .
# An image keeps file times to the second, and numba's cache is valid only while they are unchanged.
RUN find /opt/cranesched -path '*/cranesched/kernels/*.py' -exec touch -d @1000000000 {} +
RUN /opt/cranesched/bin/python -I -m cranesched.kernels

FROM ${BASE}
COPY --from=build /opt/cranesched /opt/cranesched
ENV NUMBA_CPU_NAME=generic PATH=/opt/cranesched/bin:$PATH
USER 65532:65532
EXPOSE 10259
ENTRYPOINT ["cranesched"]
CMD ["run"]
