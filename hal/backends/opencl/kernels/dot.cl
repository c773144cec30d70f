// sum + the dot product of two words of four signed bytes, by whichever instruction the device has.

#if defined(DOT_ARM_ACCUMULATE)
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_accumulate_int8 : enable
#elif defined(DOT_ARM)
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_int8 : enable
#endif

INLINE int add_dot(int a, int b, int sum) {
#if defined(DOT_PTX)
  int result;
  asm("dp4a.s32.s32 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(sum));
  return result;
#elif defined(DOT_ARM_ACCUMULATE)
  return arm_dot_acc(as_char4(a), as_char4(b), sum);
#elif defined(DOT_ARM)
  return sum + arm_dot(as_char4(a), as_char4(b));
#elif defined(DOT_KHRONOS)
  return sum + dot_4x8packed_ss_int(as_uint(a), as_uint(b));
#else
  const int4 products = convert_int4(as_char4(a)) * convert_int4(as_char4(b));
  return sum + products.x + products.y + products.z + products.w;
#endif
}
