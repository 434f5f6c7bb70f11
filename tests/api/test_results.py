"""Argument checks of the functions that read a campaign."""

import metaloom.api as ml
import pytest

from synthetic_data import FAST_PORTFOLIO, make_plants


@pytest.mark.parametrize("repeat", [-1, 1])
def test_problem_with_repeat_out_of_range_raises(campaign, repeat):
    ml.collect(make_plants(), campaign=campaign, portfolio=FAST_PORTFOLIO, max_labels=0, workers=1)
    with pytest.raises(ml.InputError, match=f"repeat must be from 0 to 0; got {repeat}"):
        ml.problem("data", repeat=repeat, campaign=campaign)
