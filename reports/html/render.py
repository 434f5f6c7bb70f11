"""Render a campaign's report as one self-contained HTML page, which makes no network requests."""

import json
import re
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
from plotly.offline import get_plotlyjs

from ...common.files import has_signature
from ...common.text import format_count
from ...scheduler.metadata.learning_config import create_learning_config
from ...scheduler.storage.loading import load_pool
from ...scheduler.storage.output_guard import OutputType
from ...scheduler.storage.reader import CampaignReader
from ..console.formatting import format_duration, format_points
from ..ranking_text import (
    MAX_LISTED_ALGORITHMS,
    build_standings_table,
    is_percentage,
    list_ranking_notes,
    list_standings_notes,
)
from ..status import read_status
from .best_algorithms import build_best_algorithms_section, compare_ranks
from .cpu_usage import build_cpu_usage_section
from .dataset_scores import load_dataset_scores
from .learned_portfolio import PortfolioSelector, build_learned_portfolio_section
from .learning_curves import build_learning_curves_section
from .model_families import EnsembleScorer, build_model_families_section
from .plotting import limit_groups
from .score_matrix import build_score_matrix_section
from .standings_table import build_paged_standings
from .training_time import build_training_time_section

MAX_FAILURE_ROWS = 50
MAX_WORKER_ROWS = 20


def create_template_environment() -> jinja2.Environment:
    """Create the Jinja environment of `templates/`, with autoescaping and the pages' filters."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.globals["plotly_source"] = get_plotlyjs()
    environment.filters |= {
        "format_count": format_count,
        "format_duration": format_duration,
        "format_points": format_points,
        "to_figure_dict": lambda figure: json.loads(figure.to_json()),
    }
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def has_page_caption(caption: str, path: Path) -> bool:
    """Return whether `path` is a page from `templates/` with `caption` above its heading.

    Every released version writes the same captions, so they identify the type of a page.
    """
    pattern = f'<!doctype html>.* · Metaloom</title>.*<p class="aside">{re.escape(caption)}</p>'
    return has_signature(path, pattern.encode())


REPORT_OUTPUT = OutputType(
    partial(has_page_caption, "Metaloom campaign"), "is not a Metaloom report"
)


def render_report(
    reader: CampaignReader,
    title: str,
    score_ensemble: EnsembleScorer,
    select_portfolio: PortfolioSelector,
) -> str:
    """Return the HTML of the campaign's report, with `title` as its heading.

    The two functions come from `advisor`, which this layer may not import.
    """
    template = create_template_environment().get_template("report.html")
    status = read_status(reader)
    return template.render(
        title=title,
        settings=reader.settings,
        status=status,
        ranking_notes=list_ranking_notes(status),
        build_standings_table=partial(build_standings_table, status.metric),
        build_paged_standings=partial(build_paged_standings, status.metric),
        list_standings_notes=list_standings_notes,
        is_percentage=is_percentage(status.metric),
        learning_curves=build_learning_curves_section(reader),
        cpu_usage=build_cpu_usage_section(reader),
        max_failure_rows=MAX_FAILURE_ROWS,
        max_worker_rows=MAX_WORKER_ROWS,
        library_versions=reader.get_library_versions(),
        **_build_score_sections(reader, score_ensemble, select_portfolio),
    )


def _build_score_sections(
    reader: CampaignReader, score_ensemble: EnsembleScorer, select_portfolio: PortfolioSelector
) -> dict[str, Any]:
    """Build the sections that share the score matrix, by their names in the template."""
    pool = load_pool(reader, create_learning_config(reader.settings))
    is_wide = pool.config.algorithm_count > MAX_LISTED_ALGORITHMS
    data = load_dataset_scores(reader, pool)
    families = data and build_model_families_section(reader, data, score_ensemble)
    wide_data, family_comparison = data if is_wide else None, None
    if wide_data and families:
        tuned_scores = {name: -regrets for name, regrets in families.tuned_regrets.items()}
        family_comparison = compare_ranks(wide_data.pool, tuned_scores, is_by_family=True)
    family_groups = list(limit_groups(wide_data.model_families)) if wide_data else []
    return {
        "is_wide": is_wide,
        "dataset_scores": data,
        "model_families": families,
        "learned_portfolio": wide_data
        and build_learned_portfolio_section(reader, wide_data, select_portfolio),
        "training_time": wide_data and build_training_time_section(reader, wide_data),
        "score_matrix": wide_data and build_score_matrix_section(wide_data),
        "best_algorithms": build_best_algorithms_section(
            reader, pool, family_groups, family_comparison
        ),
    }
