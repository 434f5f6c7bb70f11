"""A soak test: one campaign, during which 100 processes are killed."""

import random
import time
from contextlib import suppress

import metaloom.api as ml
import psutil
import pytest

from processes import wait_until


@pytest.mark.timeout(1200)
def test_campaign_with_100_random_kills_matches_reference(campaign, start_worker, server):
    rng = random.Random(0)
    workers = [start_worker() for _ in range(3)]
    # While this file exists, each fit takes one more second, so the campaign cannot finish early.
    slow_path = campaign.log_path.with_suffix(".slow")
    slow_path.touch()
    campaign.start_scheduler(server.url, fold_count=30, sleep_seconds=0)
    campaign.wait_for_fits(1)
    for target in rng.choices(["child", "worker", "scheduler", "redis"], [6, 2, 1, 1], k=100):
        assert campaign.scheduler.process.poll() is None, campaign.scheduler.output
        worker_index = rng.randrange(len(workers))
        if target == "redis":
            # A connected process waits for Redis to restart, but a starting process exits.
            campaign.scheduler.wait_for_output("failed run")  # part of the first progress line
            for worker in workers:
                worker.wait_for_output("is ready")
            server.kill()
            server.start()
        elif target == "scheduler":
            campaign.scheduler.kill()
            campaign.restart_scheduler()
        elif target == "worker":
            workers[worker_index].kill()
            workers[worker_index] = start_worker()
        else:
            with suppress(psutil.NoSuchProcess):
                rng.choice(wait_until(workers[worker_index].get_descendants)).kill()
        time.sleep(rng.uniform(0.2, 1.8))  # the interval between kills
    assert 0 < ml.status(campaign.directory).runs < 360
    slow_path.unlink()
    campaign.assert_matches_reference()
    assert not server.client.keys("metaloom:campaign:*")
