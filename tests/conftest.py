import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, and the tests share the cores
# The workers start after this. With it, glibc keeps large arrays' pages rather than ask the kernel for them each time.
os.environ.setdefault("MALLOC_MMAP_THRESHOLD_", str(1 << 30))
os.environ.setdefault("MALLOC_TRIM_THRESHOLD_", str(1 << 30))


@pytest.fixture(scope="module", autouse=True)
def one_core_each(request):
    """Two workers fill two cores, so the kernels' threads would only contend. The kernels' own tests keep them."""
    from roomears.dsp import compiled

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(compiled._thread, "in_pool", request.path.parent.name != "dsp", raising=False)
        yield
