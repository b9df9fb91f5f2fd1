"""Each back end's module. csrc/core/passes.h and host.h say what the operations do."""

from collections.abc import Callable
from typing import Any

FUSED_WIDTH: int
HEADER_SIZE: int
MATRIX_PADDING: int
PEAKS: int
SURVEY_ROWS: int
TOTALS: int

class View:
    def __init__(self, capsule: Any, /) -> None: ...

class Context:
    def __init__(
        self, threads: int, device: int, stream: int, allocate: Callable[[int], Any] | None, /
    ) -> None: ...

class Selection:
    def __init__(
        self, count: int, order: View | None, offsets: View | None, weights: View | None, /
    ) -> None: ...

class Chunk:
    def __init__(self, rows: Selection, x: View, first: int, /) -> None: ...

class Model:
    def __init__(self, columns: int, groups: int, state: View, /) -> None: ...

class Projection:
    def __init__(self, chunk: Chunk, model: Model, functions: View, precise: bool, /) -> None: ...

class Pairs:
    def __init__(
        self,
        rows: Chunk,
        queries: View,
        centre: View,
        scale: float,
        offsets: View | None,
        weight_scale: float,
        moments: bool,
        precise: bool,
        /,
    ) -> None: ...

class AliasPlan:
    @property
    def count(self) -> int: ...
    @property
    def capacity(self) -> int: ...

def load_blas(find: Callable[[str], int], /) -> None: ...
def record_sizes(columns: int, /) -> tuple[int, int, int, int]: ...

# Rows as they are.
def lift(context: Context, x: View, out: View, /) -> bool: ...
def fingerprint(context: Context, x: View, first: int, /) -> int: ...
def hash_rows(context: Context, x: View, out: View, /) -> None: ...

# The Lewis iteration.
def survey_pass(context: Context, chunk: Chunk, sample: View, /) -> None: ...
def survey_step(
    context: Context, chunk: Chunk, sample: View, model: Model, basis: int, /
) -> None: ...
def weigh_groups(
    context: Context, rows: Selection, model: Model, totals: View | None, tol: float, /
) -> None: ...
def noise_pass(context: Context, chunk: Chunk, model: Model, /) -> None: ...
def span_pass(context: Context, chunk: Chunk, model: Model, precise: bool, /) -> None: ...
def doubt_drops(context: Context, model: Model, groups: int, /) -> None: ...
def confirm_pass(context: Context, chunk: Chunk, model: Model, /) -> None: ...
def drops_stand(context: Context, model: Model, groups: int, /) -> bool: ...
def lewis_pass(
    context: Context, chunk: Chunk, model: Model, state: View, scores: View, /
) -> None: ...
def step(context: Context, model: Model, groups: int, spanning: bool, precise: bool, /) -> int: ...
def project(context: Context, projection: Projection, out: View, /) -> None: ...
def l1_scores(context: Context, projection: Projection, scores: View, /) -> None: ...
def apply_gram(context: Context, projection: Projection, sums: View, /) -> None: ...

# Sampling.
def plan_alias(context: Context, scores: View, /) -> AliasPlan: ...
def build_alias(context: Context, scores: View, plan: AliasPlan, table: View, /) -> None: ...
def alias_probabilities(
    context: Context, scores: View, plan: AliasPlan, indices: View, out: View, /
) -> None: ...
def draw(context: Context, table: View, capacity: int, key: int, out: View, /) -> None: ...

# Pairs and clusters.
def kernel_sums(
    context: Context, pairs: Pairs, laplacian: bool, rate: float, shifts: View | None, sums: View, /
) -> bool: ...
def kernel_matrix(
    context: Context, pairs: Pairs, laplacian: bool, rate: float, out: View, /
) -> bool: ...
def nearest(context: Context, pairs: Pairs, squares: View, positions: View, /) -> bool: ...
def assign(
    context: Context,
    chunk: Chunk,
    centres: Pairs,
    by_products: bool,
    labels: View,
    squares: View,
    rivals: View | None,
    seconds: View | None,
    /,
) -> bool: ...
def place_rows(
    context: Context, chunk: Chunk, origin: View, scale: float, out: View, /
) -> None: ...
def challenge(
    context: Context, chunk: Chunk, centres: View, scale: float, labels: View, rivals: View, /
) -> None: ...
def cluster_sums(
    context: Context,
    chunk: Chunk,
    labels: View,
    previous: View | None,
    squares: View | None,
    origins: View,
    scale: float,
    median: bool,
    records: View,
    /,
) -> None: ...

# Only the CPU's back ends have the rest.
SAMPLE_PADDING: int

def first_copies(context: Context, hashes: View, firsts: View, /) -> int: ...
def seed_clusters(
    context: Context,
    points: View,
    columns: int,
    weights: View,
    size: int,
    median: bool,
    key: int,
    labels: View,
    /,
) -> int: ...
def traverse(
    context: Context, points: View, columns: int, enough: float, chosen: View, /
) -> tuple[int, float]: ...
def add_gram(context: Context, rows: View, gram: View, /) -> None: ...
def prune(context: Context, inverse: View, weights: View, size: int, kept: View, /) -> int: ...
def take_by_credit(
    context: Context,
    sizes: View,
    quotas: View,
    scores: View,
    priority: View | None,
    credit: View,
    floor: float,
    key: int,
    items: View,
    chances: View,
    /,
) -> None: ...
def shuffle(context: Context, key: int, items: View, weights: View, /) -> None: ...
