# The binding forces llama-common on, though it does not ship it, and that library takes half of the build.
# A forced cache entry beats -D, but a plain variable that is set inside llama.cpp's project() hides it.
set(LLAMA_BUILD_COMMON OFF)
