"""The command `groups`."""

from argparse import ArgumentParser, Namespace

from waveletshape.cli.arguments import (
    Command,
    add_inputs_and_output,
    add_overwrite_option,
    report_failures,
)
from waveletshape.cli.design_options import add_design_options, get_design_options
from waveletshape.cli.progress_bar import show_progress_bar

from ..settings import Settings
from .options import CONTOURS_HELP, add_matching_options


def _add_groups_options(parser: ArgumentParser) -> None:
    add_inputs_and_output(parser, CONTOURS_HELP)
    add_overwrite_option(parser)
    add_design_options(parser)
    add_matching_options(parser, Settings.terms, has_mirror=False)


def _run_groups(options: Namespace) -> int:
    from waveletshape.io.atomic import protect_inputs

    from .. import api
    from ..reports.group_files import STUDY_FILE, TABLE_FILES

    inputs = [*options.inputs, options.table]
    protect_inputs(inputs, (options.out / name for name in TABLE_FILES))
    with show_progress_bar() as progress:
        study = api.groups(
            options.inputs,
            table=options.table,
            length=options.length,
            terms=options.terms,
            closed=options.closed,
            plane=options.slice,
            label=options.label,
            progress=progress.callback,
            **get_design_options(options),
        )
    api.save(study, options.out, overwrite=options.overwrite)
    print(*study.description, sep="\n  ")
    for effect in study.sizes:
        print(f"{effect.part}, {effect.summary}")
    for contour_effect in study.maps.values():
        print(contour_effect.summary)
    print(f"Wrote {options.out / STUDY_FILE}")
    messages = (f"{case_id} is left out. {reason}" for case_id, reason in study.left_out.items())
    return report_failures(messages, "warplets")


COMMANDS = {
    "groups": Command(
        "Test where along their contours groups differ.", _add_groups_options, _run_groups
    )
}
