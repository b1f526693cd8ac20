"""What a formula may not do, and the way round each."""


class FormulaError(TypeError, ValueError):
    """The formula did something that no error budget can follow."""


_SELECT = "keep the shape and choose with np.where(condition, a, b)"
_INDICES = "compute the indices outside the formula and pass them in as an integer input"
_NAN = "mask the NaNs with np.where(np.isnan(x), fill, x) and use the plain function"

_WAYS_ROUND = {
    **dict.fromkeys(("nonzero", "flatnonzero", "argwhere", "extract", "compress"), _SELECT),
    **dict.fromkeys(
        ("argmax", "argmin", "argsort", "sort", "partition", "argpartition", "median"), _INDICES
    ),
    **dict.fromkeys(("percentile", "quantile", "unique", "searchsorted", "digitize"), _INDICES),
    **dict.fromkeys(("nansum", "nanmean", "nanmax", "nanmin", "nanvar", "nanstd"), _NAN),
    **dict.fromkeys(("convolve", "correlate"), "multiply a sliding_window_view by the filter"),
    **dict.fromkeys(("remainder", "fmod", "divmod"), "write it as x - np.floor(x / y) * y"),
    **dict.fromkeys(("fft", "rfft", "ifft"), "multiply by constant cosine and sine matrices"),
    "nan_to_num": "write np.where(np.isnan(x), 0, x)",
    "append": "use np.concatenate",
    "bincount": "use np.add.at on np.zeros_like(x, shape=...)",
    "cumprod": "write it as np.exp(np.cumsum(np.log(x)))",
}


def unsupported(call: str, way_round: str = "") -> FormulaError:
    way_round = way_round or _WAYS_ROUND.get(
        call.rpartition(".")[2],
        "write it with arithmetic, exp, log, sqrt, where, sums and indexing, or compute it "
        "outside the formula and pass the result in as an input",
    )
    return FormulaError(f"{call} cannot be followed by an error budget. Instead, {way_round}.")


def data_dependent(what: str) -> FormulaError:
    return unsupported(what, _SELECT)


def maybe_bits(dtype: object) -> FormulaError:
    return FormulaError(
        f"an input has dtype {dtype}. If it holds the bits of floats, view it with their dtype, as "
        "in x.view(ml_dtypes.bfloat16); if it holds integers, convert it to int32."
    )


def escaped(what: str) -> FormulaError:
    return unsupported(
        what,
        "use the inputs as they are (they already act as float64 arrays), call NumPy's functions "
        "and not those of math, torch or JAX, join values with np.stack, and make buffers with "
        "np.zeros_like(x, shape=...)",
    )
