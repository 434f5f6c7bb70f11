"""OpenML downloads, against a local server that implements the documented API."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import metaloom.api as ml
import pytest

from processes import run_metaloom
from synthetic_data import make_plants

ARFF = (
    "@relation r\n@attribute weight numeric\n@attribute height numeric\n"
    "@attribute colour {red,green,blue}\n@attribute soil {clay,sand}\n"
    "@attribute class {crop,weed}\n@data\n" + make_plants().to_csv(index=False, header=False)
)
# The fields in which each dataset's description differs from the default one.
DESCRIPTIONS = {
    "31": {},
    "32": {},
    "34": {"row_id_attribute": "absent", "ignore_attribute": "height,gone"},
    "35": {"default_target_attribute": "soil,class"},
    "36": {"parquet_url": "{url}/stalled/36.pq"},
}
TASK_TEST_ROWS = [range(0, 60, 3), range(1, 60, 3), range(20)]
TASK_SPLITS = (
    "@relation s\n@attribute type {TRAIN,TEST}\n@attribute rowid numeric\n"
    "@attribute repeat numeric\n@attribute fold numeric\n@data\n"
) + "".join(
    f"{'TEST' if row in test_rows else 'TRAIN'},{row},0,{fold}\n"
    for fold, test_rows in enumerate(TASK_TEST_ROWS)
    for row in range(60)
)
TASK = """<oml:task xmlns:oml="http://openml.org/openml"><oml:task_id>1</oml:task_id>
<oml:task_type_id>1</oml:task_type_id><oml:task_type>Supervised Classification</oml:task_type>
<oml:input name="source_data"><oml:data_set><oml:data_set_id>31</oml:data_set_id>
<oml:target_feature>class</oml:target_feature></oml:data_set></oml:input>
<oml:input name="estimation_procedure"><oml:estimation_procedure><oml:id>1</oml:id>
<oml:type>crossvalidation</oml:type><oml:data_splits_url>{url}/splits/1</oml:data_splits_url>
<oml:parameter name="number_repeats">1</oml:parameter>
<oml:parameter name="number_folds">3</oml:parameter></oml:estimation_procedure></oml:input>
</oml:task>"""


def format_xml(root, **fields):
    body = "".join(f"<oml:{name}>{value}</oml:{name}>" for name, value in fields.items())
    return f'<oml:{root} xmlns:oml="http://openml.org/openml">{body}</oml:{root}>'


class OpenMLRequestHandler(BaseHTTPRequestHandler):
    def do_HEAD(self):  # the first request for a Parquet file
        self.server.is_stopping.wait()

    def do_GET(self):
        self.server.requested_paths.append(self.path)
        if self.path.endswith("/data/37"):
            self.server.is_stopping.wait()
            return
        status, body = self.build_response(*self.path.split("?")[0].split("/")[-2:])
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body.encode())

    def build_response(self, resource, resource_id):
        if (resource, resource_id) == ("study", "99"):
            dataset_ids = "".join(f"<oml:data_id>{i}</oml:data_id>" for i in (31, 32, 33))
            return 200, format_xml(
                "study",
                **{"id": 99, "name": "suite", "main_entity_type": "task", "description": "-"},
                **{"status": "active", "creation_date": "2020-01-01T00:00:00", "creator": 1},
                **{"data": dataset_ids, "tasks": "<oml:task_id>1</oml:task_id>" * 2},
            )
        if (resource, resource_id) == ("task", "1"):
            return 200, TASK.format(url=self.server.url)
        if resource == "splits":
            return 200, TASK_SPLITS
        if resource == "features":
            fields = "<oml:index>0</oml:index><oml:name>weight</oml:name>"
            return 200, format_xml(
                "data_features", feature=f"{fields}<oml:data_type>numeric</oml:data_type>"
            )
        if resource == "data" and resource_id in DESCRIPTIONS:
            fields = {"default_target_attribute": "soil", "ignore_attribute": "height"}
            for name, value in DESCRIPTIONS[resource_id].items():
                fields[name] = value.format(url=self.server.url)
            return 200, format_xml(
                "data_set_description",
                **{
                    "id": resource_id,
                    "name": f"plants-{resource_id}",
                    "version": 1,
                    "description": "-",
                },
                **{"format": "ARFF", "url": f"{self.server.url}/download/{resource_id}"},
                **fields,
                md5_checksum=hashlib.md5(ARFF.encode()).hexdigest(),
            )
        if resource == "download":
            return 200, ARFF[:500] if resource_id == "32" else ARFF
        code, message = (
            (601, "Study does not exist") if resource == "study" else (111, "Unknown dataset")
        )
        return 412, format_xml("error", code=code, message=message)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def openml_server(tmp_path):
    server = ThreadingHTTPServer(("127.0.0.1", 0), OpenMLRequestHandler)
    server.url, server.requested_paths = f"http://127.0.0.1:{server.server_port}", []
    (tmp_path / "openml").mkdir()
    config_text = f"server = {server.url}/api/v1/xml\nconnection_n_retries = 1\n"
    (tmp_path / "openml" / "config").write_text(config_text)
    environment = {"XDG_CONFIG_HOME": str(tmp_path), "OPENML_CACHE_DIR": str(tmp_path / "cache")}
    server.is_stopping = threading.Event()
    server.run_metaloom = lambda *arguments, **variables: run_metaloom(
        *arguments, HOME=str(tmp_path), **environment, **variables
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.is_stopping.set()
    server.shutdown()


def test_collect_suite_skips_failed_downloads_and_caches_others(openml_server, campaign):
    options = "--campaign", campaign, "--portfolio", "pruning", "--no-datasetoids"
    process = openml_server.run_metaloom("collect", "openml-suite:99", *options)
    assert process.returncode == 0, process.stderr
    assert "plants-31: target 'soil' (from OpenML)" in process.stderr
    assert "skipped openml:32: OpenML download failed (Checksum" in process.stderr
    assert "skipped openml:33: OpenML download failed (Unknown dataset" in process.stderr
    assert list(ml.problem("plants-31", campaign=campaign)[0]) == ["weight", "colour", "class"]
    openml_server.requested_paths.clear()
    assert openml_server.run_metaloom("collect", "openml:31", *options).returncode == 0
    assert openml_server.requested_paths == []


@pytest.mark.parametrize(
    ("address", "cause"),
    [("openml-suite:7", "Study does not exist"), ("openml:iris", "expected a number")],
)
def test_inspect_invalid_address_exits_without_traceback(openml_server, address, cause):
    process = openml_server.run_metaloom("inspect", address)
    assert process.returncode == 2
    assert cause in process.stderr
    assert "Traceback" not in process.stderr


def test_collect_task_suite_uses_task_target_and_folds(openml_server, campaign):
    options = "--campaign", campaign, "--portfolio", "pruning", "--no-datasetoids"
    process = openml_server.run_metaloom("collect", "openml-task-suite:99", *options)
    assert process.returncode == 0, process.stderr
    _, y, folds = ml.problem("plants-31", campaign=campaign)
    assert y.name == "class"
    assert list(folds) == [0, 1, -1] * 20
    assert set(ml.table("runs", campaign=campaign)["fold"]) == {0, 1, 2}


def test_inspect_ignored_names_that_data_lacks_are_skipped(openml_server):
    process = openml_server.run_metaloom("inspect", "openml:34", "--json")
    columns = json.loads(process.stdout)["columns"]
    assert [column["name"] for column in columns if column["kind"] == "ignored"] == ["height"]


def test_inspect_several_targets_requires_choice_and_excludes_others(openml_server):
    process = openml_server.run_metaloom("inspect", "openml:35")
    assert process.returncode == 2
    assert "2 targets ('soil', 'class'); choose one with --target" in process.stderr
    process = openml_server.run_metaloom("inspect", "openml:35", "--target", "soil", "--json")
    assert json.loads(process.stdout)["columns"][-1]["kind"] == "ignored"


@pytest.mark.parametrize("address", ["openml:36", "openml:37"], ids=["parquet store", "api"])
def test_inspect_stalled_server_times_out(openml_server, address):
    process = openml_server.run_metaloom("inspect", address, METALOOM_OPENML_TIMEOUT="1s")
    assert process.returncode == 2
    assert "timed out after 1 s" in process.stderr
