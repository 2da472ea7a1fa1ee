// Host code that uses the standard library's streams, maps and casts.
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

struct Base { virtual ~Base() = default; int base = 1; };
struct Left : virtual Base { int left = 2; };
struct Right : virtual Base { int right = 3; };
struct Both : Left, Right { int both = 4; };
struct Last : Both { int last = 5; };

void casts(int* out, int is_whole)
{
    Last last;
    Left left;
    Base* base = is_whole ? static_cast<Base*>(&last) : &left;
    const auto* right = dynamic_cast<Right*>(base);
    const auto* both  = dynamic_cast<Both*>(base);
    put<<<1, 1>>>(out, dynamic_cast<Left*>(base)->left + (right ? 10 * right->right : 0) + (both ? 100 * both->both : 0));
}
