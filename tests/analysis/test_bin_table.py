import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.simulate import draw_map
from capmap.analysis import bin_table
from capmap.analysis.bin_table import read_bin_table
from capmap.analysis.findings import find
from capmap.analysis.maps import map_table
from capmap.errors import InputError
from capmap.report.text import write_csv


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def read(text):
        path.write_text(text, encoding="utf-8")
        return read_bin_table(path)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "topic,format,doc_count,b\nhealth,faq,10000,-1.5e-3\nliterature,faq,436,0.25\n",
        "\ufeffScores\n\nTopic;Format;Doc Count;B\r\nHealth;FAQs;10.000;-1,5E-03\r\nLiterature;FAQ;436;0,25\r\n",
        'topic,format,documents,b\nliterature,faq,436.0,+.25\nhealth,faq,"10,000",\u22120.0015\ngames,faq,0,NA\n',
        "benchmark,topic,format,documents,mean\nb,health,faq,10 000,-0.0015\nb,literature,faq,436,0.25\n",
    ],
)
def test_the_same_table_as_people_save_it(read, text):
    evidence = read(text)
    assert evidence.bins.table.rows() == [(12, 5, "Health", "FAQs"), (16, 5, "Literature", "FAQs")]
    assert evidence.maps["b"].mean.tolist() == [-0.0015, 0.25]
    assert evidence.maps["b"].documents.tolist() == [10000, 436]


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=5), st.sampled_from(".,"))
def test_numbers_survive_either_decimal_mark(read, values, mark):
    rows = [f"t{i};{value:.17e}".replace(".", mark) for i, value in enumerate(values)]
    assert read("\n".join(["topic;b", *rows])).maps["b"].mean.tolist() == values


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("topic;b\nx;1,234\ny;2,345", "'1,234', which is not plainly a number"),
        ("topic;b\nx;0,5\ny;0.5", "'0,5'"),
        ("topic,b\nx,1\ny,inf", "'y' x 'All' is 'inf'"),
        ("topic,b\nx,1\nX,2", "two rows"),
        ("topic,b\nx,1\n,2", "has no topic"),
        ("topic,format\nx,y", "has no scores"),
        ("topic,b\nx,", "holds no score"),
        ("topic,documents,b\nx,2.5,1", "whole number"),
        ("topic,mean,se\nx,1,1", "no `benchmark` column"),
        ("topic,benchmark,score\nx,b,1", "no `mean`"),
        ("topic,benchmark,mean,se\nx,b,1,-1", "negative"),
        ("topic," + ",".join(f"b{i}" for i in range(65)) + "\nx" + ",1" * 65, "limit of 64"),
        ("topic,format,b\n" + "".join(f"t{i},f{i},1\n" for i in range(201)), "limit of 40,000"),
    ],
    ids=lambda value: value[:24],
)
def test_bad_tables_are_refused_by_name(read, text, message):
    with pytest.raises(InputError, match=f"table.csv.*{message}"):
        read(text)


def test_a_large_file_is_refused_unread(read, monkeypatch):
    monkeypatch.setattr(bin_table, "MAX_BYTES", 5)
    with pytest.raises(InputError, match="over the limit"):
        read("topic,b\nx,1")


def test_our_own_table_keeps_its_errors_and_labels(tmp_path):
    rng = np.random.default_rng(0)
    one, bins = draw_map(rng, rng.normal(size=(4, 3)), 16, 8)
    write_csv(tmp_path / "influence.csv", map_table({"=b": one}, bins))
    evidence = read_bin_table(tmp_path / "influence.csv")
    assert evidence.maps["=b"].p_bh == pytest.approx(one.p_bh)
    assert find([evidence])["influence"]["benchmarks"]["=b"]["noise"]["verdict"] == "signal"


def test_what_was_not_read_as_expected_is_noted(read):
    evidence = read("topic,b,remarks\nhealth,1,checked\ngames,2,\nlitrature,3,see above")
    assert list(evidence.maps) == ["b"]
    assert "'litrature' is not a topic" in evidence.notes[0]
    assert "remarks" in evidence.notes[1]
