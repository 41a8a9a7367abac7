import io
import json
import zipfile

import numpy as np
import pytest

from somlens import SOM, InputError, KMeans, SOMClustering, load
from somlens.model import archive
from tests.samples import METHODS, three_blobs
from tests.shoppers import shoppers

B, CLASSES = three_blobs()
SHOPPERS = shoppers(307).drop("group")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model.somlens"
    SOMClustering(random_state=0).fit(SHOPPERS).save(path)
    return path


def members(path):
    with zipfile.ZipFile(path) as opened:
        return {name: opened.read(name) for name in opened.namelist()}


def rewritten(path, folder, changes):
    with zipfile.ZipFile(folder / "changed", "w", zipfile.ZIP_DEFLATED) as opened:
        for name, content in (members(path) | changes).items():
            opened.writestr(name, content)
    return folder / "changed"


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


@pytest.mark.parametrize("method", METHODS)
def test_saving_and_loading_changes_nothing(method, tmp_path):
    som = SOM((4, 6), toroidal=True) if method == "two-stage" else None
    weighting = {"spend": 2.5, 0: 0.5}
    model = SOMClustering(3, method=method, som=som, weighting=weighting, ignore=["rep*"])
    model.fit(SHOPPERS).name_clusters({1: "客户"}).save(tmp_path / "a")
    loaded = load(tmp_path / "a")
    assert loaded.assign(SHOPPERS).equals(model.assign(SHOPPERS))
    assert loaded.columns_.equals(model.columns_)
    np.testing.assert_array_equal(loaded.cluster_centers_, model.cluster_centers_)
    assert not hasattr(loaded, "labels_")
    # Its parameters, with the seed that was drawn, repeat the fit.
    loaded.fit(SHOPPERS).name_clusters({1: "客户"}).save(tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


@pytest.mark.parametrize("estimator", [KMeans(3), SOM((3, 3)), SOMClustering(3)], ids=str)
def test_the_file_holds_nothing_per_row(estimator, tmp_path):
    estimator.fit(B).save(tmp_path / "model")
    with np.load(tmp_path / "model", allow_pickle=False) as opened:
        arrays = [opened[name] for name in opened.files if name != "model.json"]
    assert not any(len(B) in array.shape for array in arrays)
    rows = B if isinstance(estimator, KMeans | SOM) else estimator.encode(B)
    for points in (array for array in arrays if array.shape[1:] == (2,)):
        assert not np.isclose(points[:, None], rows, rtol=1e-9, atol=0).all(axis=2).any()


def test_a_generator_is_not_saved_and_column_names_are(tmp_path):
    frame = SHOPPERS["income", "spend"].to_pandas()
    KMeans(3, random_state=np.random.default_rng(0)).fit(frame).save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.random_state is None
    assert loaded.feature_names_in_.tolist() == ["income", "spend"]


@pytest.mark.parametrize(
    "content", [b"", b"a,b\n1,2\n", b"\x80\x04\x95", b"PK\x05\x06" + bytes(18)]
)
def test_another_kind_of_file(content, tmp_path):
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(InputError, match="is not a somlens model"):
        load(tmp_path / "model")


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"Cannot open the model .*model\.somlens"):
        load(tmp_path)


def test_a_newer_format(saved, tmp_path):
    document = json.dumps({"format": "somlens", "version": 1000})
    with pytest.raises(InputError, match="Upgrade somlens"):
        load(rewritten(saved, tmp_path, {"model.json": document}))


def test_an_oversized_file_is_neither_unpacked_nor_written(saved, tmp_path, monkeypatch):
    model = load(saved)
    monkeypatch.setattr(archive, "MOST_ARRAY_BYTES", 1000)
    with pytest.raises(InputError, match="too large"):
        load(saved)
    with pytest.raises(InputError, match="too large"):
        model.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_a_changed_byte_is_noticed_or_harmless(saved, tmp_path):
    whole, rng = saved.read_bytes(), np.random.default_rng(0)
    expected, refused = load(saved).predict_proba(SHOPPERS), 0
    for at in rng.integers(len(whole), size=60):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            (tmp_path / "model").write_bytes(damaged)
            try:
                loaded = load(tmp_path / "model")
            except InputError:
                refused += 1
            else:
                np.testing.assert_array_equal(loaded.predict_proba(SHOPPERS), expected)
    assert refused > 100


@pytest.mark.parametrize(
    "estimator",
    [KMeans(3), SOM((3, 3)), *(SOMClustering(method=method) for method in METHODS)],
    ids=str,
)
def test_an_array_that_does_not_fit_the_others_is_refused(estimator, tmp_path):
    estimator.set_params(random_state=0).fit(B).save(path := tmp_path / "model")
    for name, content in members(path).items():
        if name.endswith(".npy") and (array := np.load(io.BytesIO(content))).ndim:
            for wrong in (array[..., None], array.astype(object), array.astype(str)):
                with pytest.raises(InputError, match="damaged"):
                    load(rewritten(path, tmp_path, {name: npy(wrong)}))


@pytest.mark.filterwarnings("error")
def test_a_mixture_that_gives_no_probabilities_is_refused(saved, tmp_path):
    name = "rule.parts.precisions.npy"
    zeros = npy(0 * np.load(io.BytesIO(members(saved)[name])))
    with pytest.raises(InputError, match=r"damaged.*mixture"):
        load(rewritten(saved, tmp_path, {name: zeros}))


def test_a_scale_without_width_is_refused(saved, tmp_path):
    document = json.loads(members(saved)["model.json"])
    column = next(c["kind"] for c in document["plan"]["columns"] if "scale" in c["kind"])
    column["scale"] |= {"floor": 0, "low": 0, "high": 5e-324, "log_shift": None}
    with pytest.raises(InputError, match=r"damaged.*width"):
        load(rewritten(saved, tmp_path, {"model.json": json.dumps(document)}))


def test_a_field_with_a_default_may_be_absent_and_an_unknown_one_is_passed_over(saved, tmp_path):
    document = json.loads(members(saved)["model.json"]) | {"remark": "from elsewhere"}
    del document["choice"]
    loaded = load(rewritten(saved, tmp_path, {"model.json": json.dumps(document)}))
    assert loaded.k_scores_ is None
    assert loaded.assign(SHOPPERS).equals(load(saved).assign(SHOPPERS))


def test_a_failed_save_leaves_the_earlier_file_whole(saved, tmp_path, monkeypatch):
    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    (tmp_path / "model").write_text("earlier")
    monkeypatch.setattr(np, "save", full_disk)
    with pytest.raises(InputError, match="No space left"):
        load(saved).save(tmp_path / "model")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
