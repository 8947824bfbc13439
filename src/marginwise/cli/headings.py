"""A command's options under headings, in its help."""

from typing import Any

import click

from marginwise.cli.options import Decorator


def heading(title: str) -> Decorator:
    """For the options beneath it, down to the next heading."""

    def mark(command: Any) -> Any:
        for parameter in command.__click_params__:  # Decorators are applied from the bottom up.
            vars(parameter).setdefault("heading", title)
        return command

    return mark


class CommandWithHeadings(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (line := parameter.get_help_record(ctx)):
                sections.setdefault(getattr(parameter, "heading", "Help"), []).append(line)
        for title, lines in sections.items():
            with formatter.section(title):
                formatter.write_dl(lines)
