// What every kernel starts with: hal/portable/numerics.h and tensor.h, for vectors of LANES numbers.
//
// Before it come the definitions that `Kernel` (../kernel.h) generates for one shape. Everything in a Tensor
// but its address is then a constant, so once these functions are inlined only one of their branches is left.

#pragma OPENCL FP_CONTRACT OFF
#pragma clang diagnostic ignored "-Wconstant-logical-operand"

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("nounroll")
// A GPU keeps an array in registers only if its loops are unrolled. On a CPU that just takes longer to
// compile.
#if FOR_CPU
#define UNROLL_ON_GPU NO_UNROLL
#else
#define UNROLL_ON_GPU UNROLL
#endif

typedef WIDE(float) floatv;
typedef WIDE(int) intv;
typedef WIDE(char) charv;

#if LANES == 1
#define READ(pointer) (*(pointer))
#define WRITE(value, pointer) (*(pointer) = (value))
#else
#define READ(pointer) WIDE(vload)(0, pointer)
#define WRITE(value, pointer) WIDE(vstore)(value, 0, pointer)
#endif

// A CPU moves a vector at any address. A GPU moves only an aligned one in one instruction, and its compiler
// must see no other way to do so, or it merges the two into the slower.
#if FOR_CPU || LANES == 1
#define IS_WHOLE(t, count) (LANES == 1 || (t.lane_stride == 1 && count >= LANES))
#define READ_WHOLE(type, pointer) READ(pointer)
#define WRITE_WHOLE(type, value, pointer) WRITE(value, pointer)
#define READ_HALVES(pointer) WIDE(vload_half)(0, pointer)
#define WRITE_HALVES(value, pointer) WIDE(vstore_half)(value, 0, pointer)
#else
#define IS_WHOLE(t, count) (t.aligned && count >= LANES)
#define READ_WHOLE(type, pointer) (*(global const type*)(pointer))
#define WRITE_WHOLE(type, value, pointer) (*(global type*)(pointer) = (value))
#define READ_HALVES(pointer) WIDE(vloada_half)(0, pointer)
#define WRITE_HALVES(value, pointer) WIDE(vstorea_half)(value, 0, pointer)
#endif

/// A vector of a table that has a number for each channel.
#if CHANNELS_ALIGNED
#define READ_CHANNELS(pointer) READ_WHOLE(floatv, pointer)
#else
#define READ_CHANNELS(pointer) READ(pointer)
#endif

/// How many lanes from `first` lie within `size`. It is a constant where all of them always do.
#define LANES_WITHIN(first, size) ((size) % LANES == 0 ? LANES : (size) - (first))

// Numbers

#define ROUNDING_MAGIC 12582912.f

/// Division, correctly rounded. OpenCL's own may be 2.5 units in the last place out, which a remainder
/// corrects.
INLINE floatv quotient(floatv a, floatv b) {
  const floatv rough = a / b;
  if (EXACT_DIVISION) return rough;
  const floatv better = rough + fma(-rough, b, a) / b;
  return better == better ? better : rough;
}

/// For sums whose rounding is free. Some GPUs only emulate `fma`.
INLINE floatv multiply_add(floatv a, floatv b, floatv c) {
#pragma OPENCL FP_CONTRACT ON
  return FAST_FMA ? fma(a, b, c) : a * b + c;
}

INLINE floatv affine(floatv x, float factor, float term) { return fma(x, (floatv)factor, (floatv)term); }
INLINE floatv truth(intv condition) { return condition ? (floatv)1.f : (floatv)0.f; }

INLINE float sum_of_lanes(floatv x) {
  float each[LANES], sum = 0.f;
  WRITE(x, each);
  UNROLL
  for (int i = 0; i < LANES; ++i) sum += each[i];
  return sum;
}

/// NaN gives `low`.
INLINE floatv limited(floatv x, float low, float high) {
  return x > low ? (x < high ? x : (floatv)high) : (floatv)low;
}

INLINE floatv exact_exp(floatv x) {
  x = limited(x, -87.f, 88.f);
  const floatv shifted = affine(x, 1.44269504f, ROUNDING_MAGIC);
  const floatv n = shifted - ROUNDING_MAGIC;
  const floatv r = fma(n, (floatv)-1.42860677e-6f, fma(n, (floatv)-0.693145752f, x));
  floatv p = affine(r, 1.f / 5040, 1.f / 720);
  p = fma(p, r, (floatv)(1.f / 120));
  p = fma(p, r, (floatv)(1.f / 24));
  p = fma(p, r, (floatv)(1.f / 6));
  p = fma(p, r, (floatv)0.5f);
  p = fma(p, r, (floatv)1.f);
  p = fma(p, r, (floatv)1.f);
  return p * WIDE(as_float)((WIDE(as_uint)(shifted) + 127u) << 23);
}

INLINE floatv sigmoid(floatv x) { return quotient(1.f, 1.f + exact_exp(-x)); }
INLINE floatv leaky(floatv x, floatv slope) { return x > 0.f ? x : x * slope; }
INLINE floatv hard_swish(floatv x) { return x * limited(affine(x, 1.f / 6, 0.5f), 0.f, 1.f); }
INLINE floatv silu(floatv x) { return x * sigmoid(x); }

INLINE floatv mish(floatv x) {
  const floatv e = exact_exp(x < 20.f ? x : (floatv)20.f);
  const floatv n = e * (e + 2.f);
  return x * quotient(n, n + 2.f);
}

// Tensors

enum { F32, F16, I8 };
enum { SCALE, ZERO_POINT, GAIN, OFFSET };  // The rows of a tensor's `coding`.

/// s0 to s5 are a view's axes, and s6 is the sample.
typedef int8 Position;

/// A view, and one cell of it. A vector is that cell and those after it along one axis.
typedef struct {
  global char* data;
  int type;
  Position strides;
  int lane_stride;
  int aligned;                 // Every vector starts at a multiple of its size.
  global const float* coding;  // For I8: four rows of `coding_row` numbers.
  int coding_row;
  int channel_stride;  // 1 where each index of axis 1 has its own coding, and otherwise 0.
  int lane_channel;    // The same for the lanes.
  int offset, channel;
} Tensor;

INLINE Tensor moved(Tensor t, Position by) {
  t.offset += by.s0 * t.strides.s0 + by.s1 * t.strides.s1 + by.s2 * t.strides.s2 + by.s3 * t.strides.s3 +
              by.s4 * t.strides.s4 + by.s5 * t.strides.s5 + by.s6 * t.strides.s6;
  t.channel += by.s1 * t.channel_stride;
  return t;
}

INLINE Tensor along(Tensor t, int axis, int n) {
  return moved(t, (Position)(axis == 0 ? n : 0, axis == 1 ? n : 0, axis == 2 ? n : 0, axis == 3 ? n : 0,
                             axis == 4 ? n : 0, axis == 5 ? n : 0, 0, 0));
}

INLINE Tensor along_lanes(Tensor t, int n) {
  t.offset += n * t.lane_stride;
  t.channel += n * t.lane_channel;
  return t;
}

/// The image of `at`, at another row and column.
INLINE Position in_image(Position at, int y, int x) { return (Position)(at.s0, at.s1, y, x, 0, 0, at.s6, 0); }

INLINE floatv coding_of(Tensor t, int row) {
  global const float* numbers = t.coding + row * t.coding_row + t.channel;
  return t.lane_channel ? READ_CHANNELS(numbers) : (floatv)*numbers;
}

/// The number that a cell holds: for I8, its code.
INLINE float stored(Tensor t) {
  if (t.type == F32) return ((global const float*)t.data)[t.offset];
  if (t.type == F16) return vload_half(0, (global const half*)t.data + t.offset);
  return t.data[t.offset];
}

INLINE float load_one(Tensor t) {
  if (t.type != I8) return stored(t);
  return (stored(t) - t.coding[ZERO_POINT * t.coding_row + t.channel]) *
         t.coding[SCALE * t.coding_row + t.channel];
}

/// Only the first `count` lanes are read.
INLINE floatv stored_vector(Tensor t, int count) {
  if (LANES == 1 || t.lane_stride == 0) return stored(t);
  if (IS_WHOLE(t, count)) {
    if (t.type == F32) return READ_WHOLE(floatv, (global const float*)t.data + t.offset);
    if (t.type == F16) return READ_HALVES((global const half*)t.data + t.offset);
    return WIDE(convert_float)(READ_WHOLE(charv, t.data + t.offset));
  }
  float each[LANES];
  UNROLL_ON_GPU
  for (int i = 0; i < LANES; ++i) each[i] = i < count ? stored(along_lanes(t, i)) : 0.f;
  return READ(each);
}

INLINE floatv load(Tensor t, int count) {
  const floatv numbers = stored_vector(t, count);
  return t.type == I8 ? (numbers - coding_of(t, ZERO_POINT)) * coding_of(t, SCALE) : numbers;
}

INLINE void put(Tensor t, float number) {
  if (t.type == F32) ((global float*)t.data)[t.offset] = number;
  if (t.type == F16) vstore_half(number, 0, (global half*)t.data + t.offset);
  if (t.type == I8) t.data[t.offset] = convert_char(number);
}

/// Only the first `count` lanes are written.
INLINE void store(Tensor t, floatv numbers, int count) {
  if (t.type == I8) {
    const floatv unit = limited(fma(numbers, coding_of(t, GAIN), coding_of(t, OFFSET)), 0.f, 1.f);
    numbers = affine(unit, 255.f, ROUNDING_MAGIC + 128.f) - (ROUNDING_MAGIC + 256.f);
  }
  if (IS_WHOLE(t, count)) {
    if (t.type == F32) WRITE_WHOLE(floatv, numbers, (global float*)t.data + t.offset);
    if (t.type == F16) WRITE_HALVES(numbers, (global half*)t.data + t.offset);
    if (t.type == I8) WRITE_WHOLE(charv, WIDE(convert_char)(numbers), t.data + t.offset);
    return;
  }
  float each[LANES];
  WRITE(numbers, each);
  UNROLL_ON_GPU
  for (int i = 0; i < LANES; ++i)
    if (i < count) put(along_lanes(t, i), each[i]);
}

/// Starts a kernel whose work-items are independent: it declares the tensors, and the item's position `at`.
#define BEGIN_ITEM                           \
  const uint item = get_global_id(0);        \
  if (item >= ITEMS * (uint)samples) return; \
  const Position at = LOCATE(item);          \
  TENSORS
