"""One-line messages for exceptions that are not pyframe's."""


def describe_os_error(error: OSError) -> str:
    """Return the cause of `error` without its file name, in lower case: "permission denied"."""
    return error.strerror.lower() if error.strerror else str(error)


def describe_exception(error: BaseException) -> str:
    """Return the type and message of an unexpected `error` as one line: "ZeroDivisionError: division by zero"."""
    return ": ".join(filter(None, (type(error).__name__, " ".join(str(error).split()))))
