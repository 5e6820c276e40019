"""What the calls of Dask's collections, and of xarray on top of them, do to partitions."""

SOURCE_NAMES = {
    "read": ("read_csv", "read_table", "read_fwf"),
    "wrap_func_shape_as_first_arg": ("ones", "zeros", "empty"),
    "aggregate": ("agg", "aggregate"),
}
"""Calls whose function has another name than the one that the user writes."""

TAKE_BLOCKSIZE = ("read", "read_text", "read_json")
TAKE_NPARTITIONS = ("from_pandas", "from_sequence", "from_dict", "range", "repartition")
READ_FILES = (*TAKE_BLOCKSIZE, "read_parquet", "read_orc", "read_hdf", "from_map", "from_delayed")
GROUP_FILES = {"read_text": "files_per_partition"}
"""With the option that puts several files in one partition."""
WRAP_ARRAY = "from_array"
WRAP_DATA = ("from_pandas", WRAP_ARRAY)
PANDAS_READERS = ("read_csv", "read_parquet", "read_table")
"""Dask has one of the same name, with the same arguments."""
WRITE_FILES = ("to_csv", "to_parquet")
ONE_FILE = "single_file"
WRITE_UNDER_LOCK = ("to_netcdf", "to_hdf5")
FETCH = ("compute", "load", "to_numpy")
SUMMARIES = ("head", "sum", "mean", "min", "max", "std", "var", "count", "value_counts", "nlargest", "nsmallest")
"""Their result is small, and is the same from a lazy collection as from its data."""
FINAL_JOINS = ("finalize", "repartitiontofewer")
"""How the names begin of the tasks that make one value of all partitions, for `compute`."""
CONCATENATE = ("concat", "concatenate", "stack")
RECHUNK = ("rechunk", "chunk")
KEEP_GIVEN_CHUNKS = ("from_delayed", "from_npy_stack", "__new__", "persist", "map_blocks", "blockwise")
"""They make an array from nothing, yet have no say in its chunks."""
READ_STORED_CHUNKS = ("from_zarr", "from_tiledb", "open_zarr", "open_dataset", "open_dataarray", "open_mfdataset")
DELAY = "delayed"
DELAYED = ("__call__", DELAY, "method")
DELAYED_OPTIONS = ("dask_key_name", "pure")
RUN_USER_CODE = ("apply", "map", "map_partitions", "map_overlap", "transform", "reduction", "from_map", *DELAYED)
MAP_PARTITIONS = ("map_partitions", "map_blocks")
"""They take further arguments for their function, and compute the lazy ones."""
MAP_FUNCTION = (*MAP_PARTITIONS, "map", "apply", "filter", "map_overlap")
MAKE_BAG = ("from_sequence", "read_text")
SEE_CHUNKS = ("map_blocks", "blockwise", "apply_ufunc", "apply_gufunc", "map_overlap", "func", "quantile", "qr", "svd")
"""What these compute, or whether they can, may depend on an array's chunks. `func` is each function of `fft`."""
CHUNKS_POSITION = {"from_array": 1, "from_pandas": 1, "rechunk": 0, "chunk": 0}

SORT = ("set_index", "sort_values", "shuffle")
JOIN = ("merge", "join")
SHUFFLE_LAYERS = ("shuffle", "hashjoin", "hash-join", "rechunk")
"""Parts of the names of layers that move data between partitions, in lower case."""
BAG_SHUFFLING = ("partition", "collect", "groupby_tasks_group_hash", "groupby")
BAG_STEPS = ("__next__", "reify", "map_chunk", "file_to_blocks", "decode")
"""Functions that a bag's shuffle runs in, and those in which it pulls items through the steps before it."""
DIVISIONS_LAYERS = ("RepartitionQuantiles", "re-quantiles")

REDUCE = (
    *("sum", "mean", "min", "max", "std", "var", "prod", "any", "all", "count", "size", "__len__"),
    *("nansum", "nanmean", "nanmin", "nanmax", "nanstd", "nunique", "value_counts", "agg", "aggregate"),
)
"""Their result is the same in any order of rows and with any chunks, unless they have one of the next layers."""
NEIGHBOUR_LAYERS = ("rolling", "resample", "overlap", "sliding", "getitem", "concatenate", "stack", "reshape")
ORDERED_AGGREGATES = ("first", "last", "list", "idx", "lambda")
ELEMENTWISE = (
    "__array_ufunc__",
    "elemwise",
    "astype",
    "where",
    "clip",
    "round",
    "fillna",
    "persist",
    "_binary_op",
    "_unary_op",
)
NOT_ELEMENTWISE_OPERATORS = ("__getitem__", "__setitem__", "__matmul__", "__array_function__", "__call__", "__new__")
NEED_ORDER = frozenset(
    """at at_time between_time bfill cumcount cummax cummin cumprod cumsum diff drop_duplicates duplicated ewm expanding
    ffill first groupby head iat iloc index interpolate items iterrows itertuples join last loc merge merge_asof nunique
    pct_change pivot pivot_table rank reindex resample reset_index rolling searchsorted shift sort_index sort_values
    tail tolist unique value_counts zip enumerate len mean median sum min max std quantile agg apply to_parquet to_csv
    accumulate convolve gradient roll interp""".split()
)
"""A function that names one of these may depend on which rows share a partition, on their order or on the index."""

OPTIMIZER_FUNCTIONS = ("optimize", "collections_to_dsk", "__dask_graph__", "_materialize_graph", "materialize_graph")
ONE_THREAD_SCHEDULER, TASK_RUNNER = "get_sync", "execute_task"
SEARCHING_ARGUMENTS = ("call_function", "unpack_collections")
"""With both on the stack, a delayed call looks through its arguments for lazy values."""
NAMING_TASK = ("submit", "tokenize")
HASHING_FUNCTION = "hash_buffer"
SKIP_HASHING = {WRAP_ARRAY: "name", "submit": "pure", "map": "pure", "scatter": "hash"}
"""With the option that gives a random name when it is False."""
BLOCK_BY_BLOCK = "map_blocks"
GROUPING = ("groupby", "groupby_bins", "resample")
SHIFTS = ("roll", "pad", "diff", "gradient", "shift")
"""Each cell of the result comes of its neighbours."""
RUNNING_FUNCTIONS = ("get_async", "sync", "get")
"""Below one of these the driver is no longer building the graph."""

# Like `npartitions`, each of these says how to cut the data, and a call takes only one of them.
RIVAL_OPTIONS = ("chunksize", "partition_size", "divisions", "freq")

RESTRICTIONS = ("resources", "workers")
"""Keywords that let only some workers run a task."""
WAIT_FOR_WORKERS = "wait_for_workers"
