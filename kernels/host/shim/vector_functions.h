// make_float4 and the rest are defined with their types.
#include "vector_types.h"
