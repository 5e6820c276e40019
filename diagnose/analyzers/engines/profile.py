"""What the analyzers know of an engine. Every default is neutral, and is what an unknown engine gets."""

from collections.abc import Callable, Mapping

from msgspec import Struct, field

from diagnose.analyzers.engines.calls import Layout, Method, Starter
from diagnose.recording.model import Run, Scalar


class Loader(Struct, frozen=True, kw_only=True):
    """An iterator whose workers make items ahead of the loop that takes them."""

    item: str = "item"
    items: str = "items"
    a_pass: str = "pass"
    """What a run through all items is called."""
    options: Mapping[str, str] = {}
    """Its keywords, by `Remedy.action`."""
    sharding: str = ""
    """Code that gives each worker its own part of a stream."""
    collating_file: str = ""
    """Its own code that joins samples into an item."""


class EventLoopCalls(Struct, frozen=True, kw_only=True):
    offloading: tuple[str, ...] = ()
    """They hand a function to a thread or an executor."""
    spawning: tuple[str, ...] = ()
    """They run coroutines side by side."""
    from_other_thread: tuple[str, ...] = ()
    """They hand the loop a coroutine, and give a handle whose `result` blocks."""


class Bundling(Struct, frozen=True, kw_only=True):
    """How an engine sends several ready tasks to a process in one message."""

    keyword: str
    default: int


class Api(Struct, frozen=True):
    """A call that hands out work or starts workers."""

    code: Mapping[str, str] = {}
    """As `Profile.code`, which it overrules."""
    sends_messages: bool = False
    """The caller picks the queue or pipe, so one worker can be given everything."""
    computes_graph: bool = False
    is_remote: bool = False
    threads_ignore_batches: bool = False
    methods: Mapping[str, Method] = {}
    """The names under which the user makes this call."""
    loader: Loader = field(default_factory=Loader)


class Profile(Struct, frozen=True, kw_only=True):
    name: str
    """As in `Worker.engine`."""
    runs_on: tuple[str, ...] = ()
    """For a library with no workers of its own: the engines that it hands its work to."""
    packages: tuple[str, ...] = ()
    """Installed packages that are the engine's code, not the job's."""
    stdlib_folders: tuple[str, ...] = ()
    thread_wait_files: tuple[str, ...] = ()
    """Its files in which one of the job's threads waits for another."""
    thread_prefixes: tuple[str, ...] = ()
    """How the names of its own helper threads begin."""
    inline_runners: tuple[str, ...] = ()
    """Its functions that run the job's code in the caller's own thread, with no workers."""
    can_use_cores: Mapping[str, tuple[str, int]] = {}
    """Calls of other libraries that hand their work to this engine, with the keyword and value for all cores."""
    apis: Mapping[str, Api] = {}
    """By `Submission.api`."""
    starters: Mapping[str, Starter] = {}
    """The calls that set its workers, by name."""
    thread_starters: Mapping[str, Starter] = {}
    """They overrule those where the workers are threads."""

    has_tasks: bool = True
    has_graph: bool = False
    """A scheduler places its tasks, which may depend on each other."""
    event_loop: EventLoopCalls = EventLoopCalls()
    is_recognized: bool = True
    """If not, only its processes are seen, and no advice may assume how they get their work."""
    spans_hosts: bool = False
    starts_lanes_lazily: bool = False
    has_callbacks: bool = True
    """If not, the job's code in the thread that collects results is the generator of the next inputs."""
    bundling: Bundling | None = None
    break_even_bytes: int = 8_000
    """A message of this size costs about as much for its bytes as for being a message."""
    call_s: float = 0.0
    """The least time that a call takes which waits for its tasks, if the engine sleeps between its looks at them."""
    item_s: float = 0.0
    """The CPU time to send each item of a plain container, if the engine takes those apart."""
    hook_s: float = 30e-6
    """The CPU time of the probe's hooks for each task, in all processes."""
    brief_hook_s: float | None = None
    """The same in a long run of tiny tasks, where the probe has a short cut for them."""
    spills_at: float = 1.0
    """The share of its memory limit at which a worker begins to spill."""

    code: Mapping[str, str] = {}
    """Code to paste, by `Remedy.action`. `{value}` stands for the remedy's value."""
    phrases: Mapping[str, str] = {}
    """Its own words for what a finding otherwise says neutrally."""
    spell_layout: Callable[[Layout], list[str]] = lambda layout: []
    replicating: tuple[str, ...] = ()
    """Code that puts a copy of some data on every worker."""
    explain_pile_up: Callable[[Mapping[str, Scalar]], tuple[str, str]] | None = None
    """From the facts of a `pile-up` event to its reason and the advice."""

    heading: str = ""
    """What `diagnose explain` calls it."""
    order: int = 100
    usual_fixes: Mapping[str, str] = {}
    """For `diagnose explain`, by finding id."""

    def say(self, phrase: str, neutral: str) -> str:
        return self.phrases.get(phrase, neutral)

    def replicates_in(self, run: Run) -> bool:
        return any(code in text for code in self.replicating for text in run.excerpts.values())
