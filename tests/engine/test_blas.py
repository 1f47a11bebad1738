from concurrent.futures import ThreadPoolExecutor

import numpy as np
from threadpoolctl import ThreadpoolController

from ctxlab.layers.recall.features import FEATURES
from ctxlab.layers.recall.network import load_network


def test_products_run_on_one_thread_and_leave_the_users_setting_alone():
    blas, during = ThreadpoolController().select(user_api="blas"), set()

    def threads():
        return {library["num_threads"] for library in blas.info() if "numpy" in library["filepath"]}

    class Watched(np.ndarray):
        def __matmul__(self, other):
            during.update(threads())
            return np.asarray(self) @ other

    rows = np.ones((500, len(FEATURES)), np.float32).view(Watched)
    with blas.limit(limits=2), ThreadPoolExecutor(4) as pool:
        list(pool.map(load_network("ranker", FEATURES).log_odds, [rows] * 200))
        assert (during, threads()) == ({1}, {2})
