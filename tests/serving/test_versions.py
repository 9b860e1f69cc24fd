import runpy
import shutil
import socket
import subprocess
import time
from dataclasses import replace

import keras
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import opal_keras as opal
from opal_keras.cli import main
from opal_keras.serving import export
from tests import drawn
from tests.processes import RECIPES, free_port, run

pytestmark = pytest.mark.keras
once = pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="the same graph from both backends")


def operations(version):
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    graph = SavedModel.FromString((version / "saved_model.pb").read_bytes()).meta_graphs[0].graph_def
    return [*graph.node, *(node for function in graph.library.function for node in function.node_def)]


@once
def test_only_stock_cpu_kernels_are_used(version):
    nodes = operations(version)
    assert "EncodePng" in {node.op for node in nodes} and all("CPU" in node.device for node in nodes if node.device)
    assert not [node.op for node in nodes if any(word in node.op for word in ("Xla", "PyFunc", "Cudnn"))]
    assert not any("_XlaMustCompile" in node.attr and node.attr["_XlaMustCompile"].b for node in nodes)


@once
@pytest.mark.slow
def test_the_configs_parse_and_every_signature_warms_up(version, serve):
    import tensorflow as tf
    from google.protobuf import text_format
    from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog
    from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

    assert {path.name for path in version.parent.iterdir()} == {"1", "models.config", "batching.config"}
    (config,) = text_format.Parse(
        (version.parent / "models.config").read_text(), ModelServerConfig()
    ).model_config_list.config
    assert (config.name, config.base_path) == ("opal", "/models/opal")
    records = tf.data.TFRecordDataset(str(version / "assets.extra/tf_serving_warmup_requests"))
    requests = [PredictionLog.FromString(record).predict_log.request for record in records.as_numpy_iterator()]
    assert {request.model_spec.signature_name for request in requests} == {
        "serving_default",
        "generate",
        "redraw",
        "add_parts",
    }
    recipe = runpy.run_path(RECIPES / "grpc_client.py")["horses"]("opal")
    warm = {(request.model_spec.signature_name, *sorted(request.output_filter)) for request in requests}
    assert {("serving_default",), ("serving_default", *sorted(recipe.output_filter))} <= warm
    requests = [request for request in requests if not request.output_filter]
    assert all(not reply["error"] for request in requests for reply in answer(request, serve))


def answer(request, serve):
    import tensorflow as tf

    columns = {name: tf.make_ndarray(tensor) for name, tensor in request.inputs.items()}
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return serve(request.model_spec.signature_name, rows)


@once
def test_the_client_recipes_ask_what_the_signatures_answer(serve):
    replies = answer(runpy.run_path(RECIPES / "grpc_client.py")["horses"]("opal"), serve)
    assert len({reply["png_bytes"] for reply in replies}) == 8
    rest = runpy.run_path(RECIPES / "rest_client.py")
    (horse,) = serve("serving_default", [rest["HORSE"]])
    assert b"tail" not in horse["names"] and b"tail" in serve("add_parts", [rest["with_tail"](horse)])[0]["names"]


@pytest.mark.slow
def test_the_recipe_adds_a_version_and_a_model_of_boxes_serves_boxes(serve, tmp_path, monkeypatch):
    taxonomy = opal.Taxonomy(tuple(replace(c, has_masks=False) for c in drawn.dataset().taxonomy))
    boxes = opal.OpalNet(taxonomy, {"base": "tiny", "box_prior_depth": 0})
    boxes.save(tmp_path / "boxes.keras")
    (tmp_path / "opal/9").mkdir(parents=True)
    (tmp_path / "opal/batching.config").write_text("mine")
    monkeypatch.setattr("sys.argv", ["", str(tmp_path / "opal"), str(tmp_path / "boxes.keras")])
    runpy.run_path(str(RECIPES / "export_for_serving.py"))
    assert (tmp_path / "opal/batching.config").read_text() == "mine"
    (reply,) = serve("serving_default", [{"category": "horse", "parts": "body", "seed": 2}], tmp_path / "opal/10")
    np.testing.assert_allclose(reply["boxes"][:1], boxes.generate("horse", "body", seed=2)[0].boxes, atol=1e-4)
    assert reply["masks_bytes"] == b"" and reply["label_map"].any()
    assert "XlaCallModule" not in {node.op for node in operations(tmp_path / "opal/10")}


@once
def test_a_failed_export_leaves_no_version(model, tmp_path, monkeypatch):
    def half(model, folder, size):
        folder.mkdir()
        raise OSError("No space left on device")

    monkeypatch.setattr("opal_keras.serving.signatures.write_saved_model", half)
    with pytest.raises(OSError, match="No space"):
        export(model, tmp_path)
    assert not any(tmp_path.iterdir())


def test_bad_exports_are_refused(model, tmp_path):
    (tmp_path / "notes").touch()
    with pytest.raises(opal.OpalError, match="notes is a file, not a folder"):
        export(model, tmp_path / "notes" / "served")
    (version := tmp_path / "1").mkdir()
    (version / "saved_model.pb").touch()
    for options, words in ((f"--out {version}", "is one version"), (f"--out {tmp_path} --size 5", "from 16 to 1024")):
        assert words in CliRunner().invoke(main, ["export", *options.split()], catch_exceptions=False).stderr
    broken = opal.OpalNet(model.taxonomy, "tiny")
    broken.set_weights([weight * np.nan for weight in broken.get_weights()])
    with pytest.raises(opal.OpalError, match="not finite"):
        export(broken, tmp_path)


@pytest.mark.skipif(not shutil.which("tensorflow_model_server"), reason="tensorflow_model_server is not on PATH")
def test_a_real_server_answers_both_clients(model, version, tmp_path):
    grpc, rest, config = free_port(), free_port(), tmp_path / "models.config"
    config.write_text((version.parent / "models.config").read_text().replace("/models/opal", str(version.parent)))
    flags = f"--port={grpc}", f"--rest_api_port={rest}", f"--model_config_file={config}", "--enable_batching"
    batching = f"--batching_parameters_file={version.parent / 'batching.config'}"
    with subprocess.Popen(["tensorflow_model_server", *flags, batching]) as server:
        try:
            for _ in range(600):
                with socket.socket() as probe:
                    if server.poll() is not None or not probe.connect_ex(("127.0.0.1", rest)):
                        break
                time.sleep(0.1)
            assert "tail" in run(RECIPES / "rest_client.py", f"http://127.0.0.1:{rest}/v1/models/opal", cwd=tmp_path)
            run(RECIPES / "grpc_client.py", f"127.0.0.1:{grpc}", "opal", cwd=tmp_path)
        finally:
            server.kill()
    served = np.asarray(Image.open(tmp_path / "horse-3.png"))
    assert np.mean(served != model.generate("horse", seed=3)[0].label_map(len(served))) < 2e-3
