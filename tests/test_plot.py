import io
import re
from collections import Counter

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names

from somlens import SOM, InputError, KMeans, SOMClustering, plot
from somlens.views.colours import cluster_tint
from tests.shoppers import page_of, shoppers

FRAME = shoppers(300).drop("group", "replied").rename({"spend": "spend $ or $_"})
GROUPS = shoppers(300)["group"]
NUMBERS = FRAME.to_numpy()[:, :2].astype(float) / [100, 1]


@pytest.fixture(scope="module")
def clustering():
    return SOMClustering(3, random_state=0).fit(FRAME)


@pytest.fixture(scope="module")
def som():
    return SOM((5, 7), topology="rectangular", feature_weights=[1, 2], random_state=0).fit(NUMBERS)


@pytest.fixture
def ax():
    """Axes that must afterwards draw without error."""
    figure = Figure(figsize=(3, 2), dpi=40)
    yield figure.subplots()
    figure.savefig(io.BytesIO(), format="raw")
    pyplot.close("all")


def test_clusters_have_the_reports_cells_and_colours(clustering, ax):
    assert plot.clusters(clustering, ax=ax) is ax
    cells, som = ax.collections[0], clustering.som_
    middles = np.array([path.vertices[:6].mean(axis=0) for path in cells.get_paths()])
    units = som.predict(clustering.encode(FRAME))
    assert np.allclose(middles[units], clustering.transform(FRAME))
    fills = np.array(list(map(to_hex, cells.get_facecolor())))
    page = page_of(clustering, FRAME).partition("</header>")[0]
    paths = re.findall(r'class="cells c(\d)" d="(M[^"]*)"', page)
    assert Counter(fills.tolist()) == {cluster_tint(int(c)): path.count("M") for c, path in paths}
    labelled = zip(fills[units], clustering.labels_, strict=True)
    assert len({pair for pair, count in Counter(labelled).items() if count > 15}) == 3
    assert len(ax.collections[1].get_paths()) == np.count_nonzero(som.hits_)
    assert [text.get_text() for text in ax.texts] == ["0", "1", "2"]


def test_a_som_takes_its_clusters_from_labelled_rows(som, ax):
    plot.clusters(som, NUMBERS, GROUPS, ax=ax)
    assert [text.get_text() for text in ax.texts] == ["high", "low", "middle"]


def test_kmeans_is_drawn_as_a_scatter(ax):
    estimator = SOMClustering(3, method="kmeans", random_state=0).fit(FRAME)
    assert len(plot.clusters(estimator, FRAME, ax=ax).texts) == 3
    incomes = plot.component_plane(estimator, "income", FRAME).collections[0].get_array()
    assert incomes.max() == pytest.approx(FRAME["income"].max(), rel=0.05)
    with pytest.raises(InputError, match="has no map"):
        plot.u_matrix(estimator)


def test_a_soms_plots_show_its_own_arrays(som, ax):
    shown = {
        plot.u_matrix(som): som.u_matrix(),
        plot.hits(som): som.hits_,
        plot.hits(som, NUMBERS[:9]): np.bincount(som.predict(NUMBERS[:9]), minlength=35),
        plot.component_plane(som, 1, ax=ax): som.codebook_[..., 1],
    }
    for axes, values in shown.items():
        assert np.allclose(axes.collections[0].get_array(), values.ravel())


def test_planes_are_in_original_units_under_plain_titles(clustering, ax):
    columns = ["income", "spend $ or $_", "town = Hill"]
    income, spend, hill = plot.component_planes(clustering, columns)
    assert 20_000 < income.collections[0].get_array().min() < 35_000
    assert hill.collections[0].get_array().max() == pytest.approx(1, abs=0.05)
    assert spend.get_title(loc="left") == r"spend \$ or \$_"
    assert plot.component_planes(clustering, ax=[ax]).tolist() == [ax]


def test_pies_have_a_slice_for_each_class_in_each_unit(som, clustering, ax):
    plot.class_pies(som, NUMBERS, GROUPS, ax=ax)
    slices = sum(map(len, som.classes_by_unit(NUMBERS, GROUPS).values()))
    assert len(ax.collections[1].get_paths()) == slices
    legend = plot.class_pies(clustering, FRAME, GROUPS).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["high", "low", "middle"]


def test_weights_come_heaviest_first(som, clustering, ax):
    assert [bar.get_width() for bar in plot.weights(som).patches] == [2, 1]
    assert len(plot.weights(clustering, ax=ax).patches) == 4


def test_k_scores_are_those_of_the_model_or_of_given_rows(clustering, ax):
    automatic = SOMClustering(random_state=0).fit(FRAME)
    shown = plot.k_scores(automatic, ax=ax).lines[0].get_xydata().tolist()
    assert shown == automatic.k_scores_["k", "evidence"].to_numpy().tolist()
    assert plot.k_scores(clustering, FRAME).get_legend().get_texts()[0].get_text() == "used: k=3"


def test_mistakes_name_their_fix(som, clustering):
    for mistake, fix in [
        (lambda: plot.clusters(som), "Pass `X=` and `labels=`"),
        (lambda: plot.k_scores(som), "Use SOMClustering"),
        (lambda: plot.k_scores(clustering), "Pass rows as `X=`"),
        (lambda: plot.hits(KMeans(2).fit(NUMBERS)), "not for a KMeans"),
        (lambda: plot.component_plane(clustering, "incme"), "Choose from .*'income'"),
        (lambda: plot.class_pies(som, NUMBERS, GROUPS[:5]), "one for each row"),
        (lambda: plot.class_pies(som, NUMBERS, np.arange(300)), "300 classes"),
        (lambda: plot.class_pies(som, NUMBERS * np.nan, GROUPS), "a place on the map"),
    ]:
        with pytest.raises(InputError, match=fix):
            mistake()


def test_a_class_has_one_colour_in_a_soms_clusters_and_pies(som, ax):
    plot.clusters(som, NUMBERS, GROUPS, ax=ax)
    labels = {text.get_text(): to_hex(text.get_bbox_patch().get_facecolor()) for text in ax.texts}
    legend = plot.class_pies(som, NUMBERS, GROUPS, ax=ax).get_legend()
    keys = zip(legend.get_texts(), legend.get_patches(), strict=True)
    assert {text.get_text(): to_hex(key.get_facecolor()) for text, key in keys} == labels


@pytest.mark.skipif("Noto Sans CJK JP" not in get_font_names(), reason="needs the Noto CJK font")
@pytest.mark.filterwarnings("error:Glyph")
def test_chinese_names_are_drawn_with_a_font_that_has_them():
    frame = FRAME.rename({"income": "收入"})
    model, figure = SOMClustering(3, random_state=0).fit(frame), Figure(dpi=40)
    first, second, third = figure.subplots(1, 3)
    plot.weights(model, ax=first)
    plot.component_plane(model, "收入", ax=second)
    plot.class_pies(model, frame, GROUPS + "组", ax=third)
    figure.savefig(io.BytesIO(), format="raw")


def test_a_described_column_is_painted_where_its_rows_lie(ax):
    frame = FRAME.with_columns(bought=(FRAME["income"] > 70_000).cast(int))
    model = SOMClustering(3, describe="bought", random_state=0).fit(frame)
    with pytest.raises(InputError, match="`X=`"):
        plot.component_plane(model, "bought", ax=ax)
    shares = plot.component_plane(model, "bought", frame, ax=ax).collections[0].get_array()
    at_rows, bought = shares[model.som_.predict(model.encode(frame))], frame["bought"].to_numpy()
    assert at_rows[bought == 0].mean() < 0.1 < 0.8 < at_rows[bought == 1].mean()


def test_long_names_are_whole_on_the_map_or_in_a_legend(ax):
    names = ["Careful young families", "Affluent premium buyers", "W" * 60]
    plot.clusters(SOMClustering(3, random_state=0).fit(FRAME).name_clusters(names), ax=ax)
    texts = [*ax.texts, *ax.get_legend().get_texts()]
    said = {text.get_text().replace("\n", " ") for text in texts}
    assert said >= {f"{at} {name}" for at, name in enumerate(names)}
