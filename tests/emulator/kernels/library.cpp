// Host code that uses the standard library's streams and maps.
#include <hip/hip_runtime.h>
#include <iomanip>
#include <iostream>
#include <map>
#include <sstream>
#include <unordered_map>

__global__ void put(int* out, int value) { *out = value; }

bool supported(int*, int n)
{
    std::ostringstream why;
    why << "n is " << std::setw(4) << n << std::string(", which is odd");
    if(n % 2)
        std::cerr << why.str() << std::endl;
    return n % 2 == 0;
}

void launch(int* out, int n)
{
    std::map<int, int> squares;
    for(int i = 0; i < n; ++i)
        squares[i * 7 % n] = (i * 7 % n) * (i * 7 % n);
    int place = 0;
    for(const auto& [root, square] : squares)
        put<<<1, 1>>>(out + place++, square);
    for(auto each = squares.rbegin(); each != squares.rend(); ++each)
        put<<<1, 1>>>(out + place++, each->first);
    static const std::unordered_map<std::string, int> lanes{{"gfx90a", 64}, {"gfx1100", 32}, {"gfx942", 64}};
    put<<<1, 1>>>(out + place, lanes.at("gfx1100") + lanes.count("sm_90"));
}
