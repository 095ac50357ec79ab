from mappings import memo
from mappings.memo import Memo


def test_a_key_is_worked_out_once_unless_it_is_large():
    asked = []
    lengths = Memo(lambda key: asked.append(key) or len(key))
    large = "x" * memo.MAX_KEY_CHARS
    assert [lengths[it] for it in ("ab", "ab", large, large)] == [2, 2, len(large), len(large)]
    assert asked == ["ab", large, large]


def test_its_keys_stay_within_the_limit(monkeypatch):
    monkeypatch.setattr(memo, "MAX_CHARS", 10_000)
    lengths = Memo(len)
    for number in range(1_000):
        assert lengths[f"{number:0900}"] == 900
        assert 0 < sum(map(len, lengths)) <= 10_000
