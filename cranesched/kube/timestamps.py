"""Times as the API writes them."""

import time


def rfc3339(unix_ns: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(unix_ns // 10**9))


def rfc3339_micro(unix_ns: int) -> str:
    return f"{rfc3339(unix_ns)[:-1]}.{unix_ns // 1000 % 10**6:06d}Z"
