// Shows that a dot-product extension compiles and is right, before any layer depends on it.

kernel void KERNEL(global int* numbers) { numbers[2] = add_dot(numbers[0], numbers[1], numbers[2]); }
