from rnn_tui.tui.system_usage import query_usage
from tests.engine.gpu_mocks import GPU_UUIDS, install_mock_nvml


def test_gpu_summary_omits_values_that_nvml_does_not_report(monkeypatch):
    install_mock_nvml(monkeypatch)
    assert query_usage(None)[1:] == [
        "cuda:1 H100 87% 10.0/80 GB",
        "cuda:1 87% 10.0/80 GB",
        "cuda:1 87%",
    ]
    assert query_usage(GPU_UUIDS[2])[1] == "cuda:2 H100 40.0/80 GB"
