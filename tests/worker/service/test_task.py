"""The state of a job's Celery task, as Flower shows it."""

from playwright.sync_api import expect

from processes import find_free_port, wait_until


def test_task_states_in_flower_match_job_results(
    start, start_worker, server, job_client, page, pause_path
):
    port = find_free_port()
    flower_url = f"http://127.0.0.1:{port}"
    start("monitor", "--broker", server.url, "--port", port).wait_for_output("Flower is at")
    wait_until(lambda: server.client.keys("*binding.celeryev"))
    worker = start_worker(FAULT_PAUSE_FILE=str(pause_path))
    cancelled_id = job_client.submit_job()
    job_client.wait_for_lease(cancelled_id)
    job_client.cancel_job(cancelled_id)
    job_client.wait_for_outcome(cancelled_id)
    pause_path.unlink()
    failed_ids = [job_client.submit_job(fault=fault) for fault in ("raise", "segfault")]
    expected_states = dict.fromkeys(failed_ids, "FAILURE") | {
        cancelled_id: "REVOKED",
        job_client.submit_job(required_tags=("gpu",)): "RETRY",
        job_client.submit_job(): "SUCCESS",
    }

    def read_state(job_id):
        response = page.goto(f"{flower_url}/task/{job_id}")
        return response.ok and page.locator(".detail-list .badge").inner_text()

    for job_id, expected_state in expected_states.items():
        wait_until(lambda: read_state(job_id) == expected_state)  # noqa: B023
    for job_id in failed_ids:
        failure = job_client.read_results(job_id)[0]
        page.goto(f"{flower_url}/task/{job_id}")
        traceback = page.locator(".detail-code-wrapper code").text_content()
        assert traceback == (failure.traceback or failure.message)
    page.goto(f"{flower_url}/tasks")
    page.get_by_role("button", name="Failed").click()
    expect(page.locator("#tasks-table tbody .badge")).to_have_text(["FAILURE"] * 2, timeout=60_000)
    page.goto(flower_url)
    expect(page.locator("#workers-failed")).to_have_text("2", timeout=60_000)
    expect(page.locator("#workers-succeeded")).to_have_text("1")
    assert "injected fault" not in worker.output
    assert "Traceback" not in worker.output
    wait_until(lambda: job_client.read_heartbeat().run_count == 5)
    assert job_client.read_heartbeat().failed_run_count == 3
