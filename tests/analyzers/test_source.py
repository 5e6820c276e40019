import pytest

from diagnose.analyzers.lines.passes import differs_in_each_pass
from diagnose.analyzers.source import call_at, statement_at
from tests.support import made_up
from tests.support.source import record_source

CODE = """
    import multiprocessing as mp
    CHUNK = 5

    def main(rows):
        with mp.Pool(2) as pool:  # pool
            for day in range(7):
                totals = pool.map(  # map
                    partial(score, "é"),
                    rows,
                    CHUNK,  # inside
                )
        return sum(x for x in totals)  # sum
"""


def recorded(lines_only=False):
    run = made_up.run()
    return run, record_source(run, CODE, lines_only)


def test_statement_knows_its_surroundings():
    run, places = recorded()
    statement = statement_at(run, places["inside"])
    assert statement.text == 'totals = pool.map(partial(score, "é"), rows, CHUNK)'
    assert (statement.target, statement.function.name) == ("totals", "main")
    assert [loop.text for loop in statement.loops] == ["for day in range(7):"]
    assert statement.definition("pool").place == places["pool"]
    assert statement.definition("mp").text == "import multiprocessing as mp"
    assert statement.definition("rows") is None
    assert statement.constant(statement.call("map").argument("chunksize", 2)) == 5


def test_changed_statement_keeps_the_users_spelling():
    run, places = recorded()
    call = call_at(run, places["map"], "map")
    assert call.with_keyword("chunksize", 40, position=2) == 'totals = pool.map(partial(score, "é"), rows, 40)'
    assert call.with_name("imap") == 'totals = pool.imap(partial(score, "é"), rows, CHUNK)'
    assert call.with_method("copy()") == 'totals = pool.map(partial(score, "é"), rows, CHUNK).copy()'
    assert call_at(run, places["sum"]).with_keyword("start", 1) == "return sum((x for x in totals), start=1)"


def test_keywords_are_set_and_dropped():
    run = made_up.run()
    call = call_at(run, record_source(run, "x = read(path, a=1, b=2, **more)  # it")["it"])
    assert call.with_keywords({"a": None, "b": 3, "c": '"x"'}) == 'x = read(path, b=3, **more, c="x")'
    assert call.without_keyword("b") == "x = read(path, a=1, **more)"


@pytest.mark.parametrize("lines_only", [False, True])
def test_header_is_changed_without_its_block(lines_only):
    run, places = recorded(lines_only)
    assert call_at(run, places["pool"], "Pool").with_keyword("processes", 4, 0) == "with mp.Pool(4) as pool:"


def test_part_of_a_statement_alone_is_no_statement():
    run, places = recorded(lines_only=True)
    assert statement_at(run, places["map"]) is None
    assert statement_at(run, places["inside"]) is None


def test_a_statement_on_the_line_of_its_try_is_found():
    run = made_up.run()
    places = record_source(run, "try: item = inbox.get()  # wait\nexcept Empty: pass")

    assert statement_at(run, places["wait"]).text == "item = inbox.get()"


@pytest.mark.parametrize(
    ("body", "differs"),
    [
        ("table = read(path)\n clean = table.dropna()  # it\n show(clean, day)", False),
        ("part = table[table.day == day]  # it", True),
        ("wanted = f(day)\n part = table[wanted]  # it", True),
        ("table = table.merge(other)  # it", True),
        ("step = table.sum()  # it\n table = table - step", True),
    ],
)
def test_what_a_loop_makes_anew_in_each_pass(body, differs):
    run = made_up.run()
    places = record_source(run, f"for day in days:\n {body}")

    assert differs_in_each_pass(statement_at(run, places["it"])) == differs
