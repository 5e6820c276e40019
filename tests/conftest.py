import signal

# They need libraries of several GB. `.ci/heavy` installs those, and names the folder.
collect_ignore = ["heavy"]


def pytest_sessionstart():
    # A shell's `&` and nohup start us with these ignored, which children inherit; the tests send them.
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL)
