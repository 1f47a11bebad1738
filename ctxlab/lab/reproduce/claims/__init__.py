"""The twelve claims of the two published designs."""

from ctxlab.lab.reproduce.claims.anchors import C5
from ctxlab.lab.reproduce.claims.hardware import C7, C8, C9
from ctxlab.lab.reproduce.claims.history import C12
from ctxlab.lab.reproduce.claims.marker import C6
from ctxlab.lab.reproduce.claims.restart import C1
from ctxlab.lab.reproduce.claims.rounds import C3, C4
from ctxlab.lab.reproduce.claims.shares import C2
from ctxlab.lab.reproduce.claims.summaries import C10, C11

CLAIMS = {claim.id: claim for claim in (C1, C2, C3, C4, C5, C6, C7, C8, C9, C10, C11, C12)}
