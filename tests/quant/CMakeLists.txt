saccade_suite(quant saccade_runtime library::zlib)
