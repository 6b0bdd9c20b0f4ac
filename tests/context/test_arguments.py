import pytest

from sessiontree import CompactionPolicy, Context, Estimator, PrunePolicy
from sessiontree.errors import InvalidInputError

EMPTY = Context.of_path([])
WRONG = [
    ("keep_user_tokens", lambda: CompactionPolicy(keep_user_tokens=None)),
    ("max_facts", lambda: CompactionPolicy(max_facts=None)),
    ("prune", lambda: CompactionPolicy(prune=False)),
    ("estimator", lambda: CompactionPolicy(estimator=len)),
    ("keep_turns", lambda: PrunePolicy(keep_turns=None)),
    ("keep_tools", lambda: PrunePolicy(keep_tools=5)),
    ("count_text", lambda: Estimator(count_text=4)),
    ("image_tokens", lambda: Estimator(image_tokens=None)),
    ("file_tokens", lambda: Estimator(file_tokens=None)),
    ("server_counts_reasoning", lambda: Estimator(server_counts_reasoning=[])),
    ("estimator", lambda: EMPTY.count_tokens(len)),
    ("resolve", lambda: EMPTY.render("anthropic", resolve={"a": "b"})),
    ("item_ids", lambda: EMPTY.render("openai-responses", item_ids=["omit"])),
]


@pytest.mark.parametrize(("field", "call"), WRONG)
def test_an_argument_of_the_wrong_type_is_named(field, call):
    with pytest.raises(InvalidInputError) as caught:
        call()
    assert caught.value.field == field
