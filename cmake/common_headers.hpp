// The library headers that nearly every file includes. `make separately` precompiles them.
#include <fmt/ranges.h>

#include <algorithm>
#include <complex>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <ranges>
#include <set>
