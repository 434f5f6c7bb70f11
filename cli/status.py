"""The `status` command."""

from collections.abc import Callable
from functools import partial

from .. import api
from ..common.errors import InputError
from .arguments import Options
from .views.json_output import show_json
lazy from .views.cluster_status import show_cluster_status
lazy from .views.status import show_status
lazy from .views.watch import watch_json, watch_text


def run_status(options: Options) -> None:
    """Show a campaign's status or, with --broker, a cluster's: once, or until interrupted."""
    as_json, should_watch = options.pop("json", False), options.pop("watch", False)
    if "broker" not in options:
        _show_result(partial(api.status, **options), show_status, as_json, should_watch)
    elif "campaign" in options:
        raise InputError(
            "--broker and --campaign cannot be combined; pass --broker for the live cluster, or "
            "--campaign for one campaign's database"
        )
    else:
        # --broker without a value is "", and None selects METALOOM_BROKER.
        read_status = partial(api.cluster_status, options["broker"] or None)
        _show_result(read_status, show_cluster_status, as_json, should_watch)


def _show_result[Result](
    read_result: Callable[[], Result],
    show_text: Callable[[Result], None],
    as_json: bool,
    should_watch: bool,
) -> None:
    if should_watch and as_json:
        watch_json(read_result)
    elif should_watch:
        watch_text(read_result, show_text)
    elif as_json:
        show_json(read_result())
    else:
        show_text(read_result())
