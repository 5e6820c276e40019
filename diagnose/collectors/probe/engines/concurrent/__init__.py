"""The standard library's `concurrent.futures`."""

from . import executors, threads

HOOKS = {
    "concurrent.futures.thread": threads.hook_thread_executor,
    "concurrent.futures.process": executors.hook_standard_process_executor,
}
