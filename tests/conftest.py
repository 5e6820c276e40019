import signal

# These need libraries of several GB, or root. `.ci/heavy` and `.ci/places` set that up, and name the folder.
# The workflow for other systems runs "systems".
collect_ignore = ["heavy", "places", "systems"]


def pytest_sessionstart():
    # A shell's `&` and nohup start us with these ignored, which children inherit; the tests send them.
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL)
