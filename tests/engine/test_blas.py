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
    with ThreadPoolExecutor(1) as pool:  # threadpoolctl heeds no other thread while the one that set a limit lives
        limit = pool.submit(blas.limit, limits=2).result()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(load_network("ranker", FEATURES).log_odds, [rows] * 200))
    with limit:
        assert (during, threads()) == ({1}, {2})
