saccade_suite(opencl saccade_hal)
