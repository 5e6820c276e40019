"""A command whose last arguments are a job's."""

import click

AFTER_DASHES = "diagnose.after_dashes"


class JobCommand(click.Command):
    """Notes whether `--` came before the job's arguments, which the parser does not tell."""

    allow_interspersed_args = False

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        given = list(args)
        rest = super().parse_args(ctx, args)
        ours = given[: len(given) - len(ctx.params.get("arguments") or ())]
        ctx.meta[AFTER_DASHES] = ours[-1:] == ["--"]
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return ["[OPTIONS]", "SCRIPT [ARGS]..."]
