from pathlib import Path

import pytest

import ascdsl as asc
from twins import both_languages

launch = both_languages(Path(__file__).with_name("queues.asc"))


@pytest.fixture(params=["dav-2201", "dav-3510"])
def target(request):
    with asc.options(target=request.param):
        yield request.param
