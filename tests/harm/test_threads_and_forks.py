"""The probe's thread must not show in how a job forks, ends, takes signals or frees its objects."""

from tests.support.side_by_side import faults, same_as_bare, tasks_seen


def test_child_forked_from_a_thread_ends_with_that_thread(tmp_path):
    source = """
        import os, threading, time, warnings
        warnings.simplefilter("ignore")

        def fork():
            pid = os.fork()
            if pid:
                print(os.waitpid(pid, 0)[1])
            else:
                time.sleep(0.1)

        thread = threading.Thread(target=fork)
        thread.start()
        thread.join()
    """
    assert not faults(same_as_bare(tmp_path, source))


def test_threads_fork_at_the_same_time(tmp_path):
    source = """
        import os, threading, warnings
        warnings.simplefilter("ignore")
        statuses = []

        def fork_often():
            for _ in range(25):
                pid = os.fork() or os._exit(3)
                statuses.append(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))

        threads = [threading.Thread(target=fork_often) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        print(statuses)
    """
    result = same_as_bare(tmp_path, source)
    assert not faults(result)
    assert sum(process.probed for process in result.run.processes) == 101


def test_nested_pools(tmp_path):
    source = """
        import concurrent.futures, multiprocessing, multiprocessing.pool

        def inner(x):
            return x + 1

        def middle(x):
            with multiprocessing.pool.ThreadPool(2) as pool:
                return sum(pool.map(inner, range(x)))

        def outer(x):
            with multiprocessing.get_context("fork").Pool(2) as pool:
                return pool.map(middle, [x, x])

        if __name__ == "__main__":
            with concurrent.futures.ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as executor:
                print(list(executor.map(outer, [2, 3, 4])))
    """
    result = same_as_bare(tmp_path, source)
    assert (tasks_seen(result)["outer"], tasks_seen(result)["middle"], faults(result)) == (3, 6, [])


def test_a_pool_that_is_dropped_closes_its_pipes_without_the_collector(tmp_path):
    source = """
        import gc, multiprocessing, weakref

        gc.disable()
        with multiprocessing.get_context("fork").Pool(1) as pool:
            sum(pool.imap(abs, range(1_000)))
        pool.join()
        writer = weakref.ref(pool._inqueue._writer)
        del pool
        print(writer())
    """
    assert same_as_bare(tmp_path, source).stdout == "None\n"


def test_every_exception_of_a_signal_handler_reaches_the_job(tmp_path):
    source = """
        import multiprocessing, signal

        raised = caught = 0

        def ring(*_):
            global raised
            raised += 1
            raise TimeoutError

        class Queue(multiprocessing.Queue().__class__):
            def __init__(self):
                self._closed = True

        def put():
            try:
                queue.put([1])
            except ValueError:  # It is closed: the time goes to what the probe does around the call.
                pass

        def put_until_it_rings(attempt):  # Python 3.13.0 leaves a loop's last jump out of a `try` around it.
            signal.setitimer(signal.ITIMER_REAL, 0.001)
            while raised < attempt:
                put()

        queue = Queue()
        signal.signal(signal.SIGALRM, ring)
        for attempt in range(1, 301):
            try:
                put_until_it_rings(attempt)
            except TimeoutError:
                caught += 1
        print(caught)
    """
    result = same_as_bare(tmp_path, source)
    assert (result.stdout, faults(result)) == ("300\n", [])


def test_blocked_signal_waits_for_the_job(tmp_path):
    source = """
        import os, signal, time

        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(0.1)
        print(signal.sigwait([signal.SIGTERM]), signal.pthread_sigmask(signal.SIG_BLOCK, []))
    """
    same_as_bare(tmp_path, source)


def test_arguments_and_results_are_freed_at_once(tmp_path):
    source = """
        import concurrent.futures, gc, multiprocessing, weakref

        class Big:
            def __init__(self):
                self.data = bytes(100_000)

        if __name__ == "__main__":
            gc.disable()
            for make in (concurrent.futures.ThreadPoolExecutor, concurrent.futures.ProcessPoolExecutor):
                big = Big()
                with make(1) as executor:
                    executor.submit(id, big).result()
                    made = executor.submit(Big).result()
                references = weakref.ref(big), weakref.ref(made)
                del big, made
                print([reference() for reference in references])
    """
    assert same_as_bare(tmp_path, source).stdout == "[None, None]\n" * 2


def test_messages_shaped_like_a_pools_own_arrive(tmp_path):
    source = """
        import multiprocessing

        here, there = multiprocessing.Pipe()
        for message in [(-1, 0, 0, 0, 0), (0, 0, None, None, {}), (0, 0, ()), (0, 0, 0, 0, 0), ()] * 100:
            here.send(message)
            print(there.recv())
    """
    same_as_bare(tmp_path, source)


def test_hooked_functions_keep_their_keywords_and_can_be_pickled(tmp_path):
    source = """
        import inspect, multiprocessing, multiprocessing.pool, os, pickle

        if __name__ == "__main__":
            with multiprocessing.Manager() as manager:
                print(manager.list([1, 2])._callmethod(methodname="__len__"))
            with multiprocessing.Pool(processes=1) as pool:
                print(pool.apply(func=abs, args=(-1,)), list(pool.imap(func=abs, iterable=[-2])))
            for function in (os.fork, multiprocessing.pool.worker, multiprocessing.pool.Pool.imap):
                print(pickle.loads(pickle.dumps(function)) is function, inspect.signature(function))
    """
    assert not faults(same_as_bare(tmp_path, source))
