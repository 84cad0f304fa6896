import io

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ganzoo.files.pickles import unpickled

DTYPES = st.sampled_from([torch.float32, torch.float64, torch.float16, torch.bfloat16, torch.int64, torch.bool])


def older_format(content):
    torch.save(content, file := io.BytesIO(), _use_new_zipfile_serialization=False)
    return file.getvalue()


@given(DTYPES, st.lists(st.integers(0, 4), max_size=4))
def test_torchs_older_format_gives_back_what_was_saved(dtype, shape):
    whole = (9 * torch.randn(6, *shape)).to(dtype)
    content = {"whole": whole, "view": whole[1::2].transpose(0, -1), "more": [torch.nn.Parameter(torch.randn(2)), 3]}
    torch.testing.assert_close(unpickled(io.BytesIO(older_format(content))), content, rtol=0, atol=0)


def test_a_file_cannot_ask_for_more_memory_than_its_own_size():
    content = older_format(torch.zeros(70_000))
    with pytest.raises(EOFError):
        unpickled(io.BytesIO(content.replace(b"J" + (70_000).to_bytes(4, "little"), b"J\xff\xff\xff\x7f")))
