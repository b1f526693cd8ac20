// Dynamic shared memory as bytes, which is how a template has to declare it.
template <class T, int kTile>
__global__ void transpose(T* out, const T* in, int rows, int cols) {
    extern __shared__ __align__(sizeof(double)) unsigned char raw[];
    T(*tile)[kTile + 1] = reinterpret_cast<T(*)[kTile + 1]>(raw);
    dim3 corner(blockIdx.x * kTile, blockIdx.y * kTile);
    for (int y = threadIdx.y; y < kTile; y += blockDim.y)
        if (corner.y + y < rows && corner.x + threadIdx.x < cols)
            tile[y][threadIdx.x] = in[(corner.y + y) * cols + corner.x + threadIdx.x];
    __syncthreads();
    for (int y = threadIdx.y; y < kTile; y += blockDim.y)
        if (corner.x + y < cols && corner.y + threadIdx.x < rows)
            out[(corner.x + y) * rows + corner.y + threadIdx.x] = tile[threadIdx.x][y];
}
