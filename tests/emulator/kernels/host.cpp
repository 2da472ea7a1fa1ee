// Ordinary host code around a launch.
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <unordered_map>
#include <vector>

__global__ void put(int* out, int value) { *out = value; }

void vectors(int* out, int n)
{
    std::vector<int> values;
    for(int i = 0; i < n; ++i)
        values.push_back(i * i);
    std::reverse(values.begin(), values.end());
    hipMemcpy(out + 1, values.data(), n * sizeof(int), hipMemcpyHostToDevice);
    put<<<1, 1>>>(out, std::accumulate(values.begin(), values.end(), 0));
}
void past_the_vector(int* out, int n) { put<<<1, 1>>>(out, std::vector<int>(4, 1)[n]); }
void checked_index(int* out, int n) { put<<<1, 1>>>(out, std::vector<int>(4, 1).at(n)); }
void strings(int* out, int n)
{
    std::string name = std::string("a name that is too long to be kept in place") + std::string(n, 'x');
    std::cout << name << ' ' << n << 1.5 << std::endl;
    std::cerr << "done\n";
    put<<<1, 1>>>(out, name.size() + name.find("name"));
}
void numbers_as_text(int* out, int n) { put<<<1, 1>>>(out, ("n = " + std::to_string(-n * 100)).size()); }
void functions(int* out, int n)
{
    std::function<void(int)> launch = [&](int value) { put<<<1, 1>>>(out, value + n); };
    launch(10);
}

struct Operator
{
    virtual ~Operator() = default;
    virtual int value() const { return 1; }
};
struct Scaled : Operator
{
    int factor;
    explicit Scaled(int factor) : factor(factor) {}
    int value() const override { return 3 * factor; }
};
void virtual_calls(int* out, int n)
{
    std::unique_ptr<Operator> own = std::make_unique<Scaled>(n);
    std::shared_ptr<Operator> shared = std::make_shared<Operator>(), other = shared;
    put<<<1, 1>>>(out, own->value() + other->value());
}
void casts(int* out, int n)
{
    Scaled scaled(n);
    Operator plain, *both[] = {&scaled, &plain};
    put<<<1, 1>>>(out, dynamic_cast<Scaled*>(both[0])->factor + !dynamic_cast<Scaled*>(both[1]));
}
void maps(int* out, int n)
{
    static const std::map<int, int> table = {{1, 10}, {5, 50}, {9, 90}};
    put<<<1, 1>>>(out, std::optional<int>(table.at(n)).value_or(0));
}
void allocations(int* out, int n)
{
    int *zeros = (int*)calloc(n, sizeof(int)), *made = new int[n]();
    put<<<1, 1>>>(out, zeros[n - 1] + made[n - 1] + std::abs(-n) + int(std::ceil(std::sqrt(n))));
    free(zeros), delete[] made;
}
void throws(int* out, int n)
{
    if(n == 1)
        throw std::runtime_error("n must not be 1");
    if(n == 2)
        throw std::invalid_argument("n is " + std::to_string(n));
    if(n == 3)
        exit(1);
    assert(n != 4);
    put<<<1, 1>>>(out, n);
}
void catches(int* out, int n)
{
    try { throws(out, n); }
    catch(const std::exception&) { put<<<1, 1>>>(out, -1); }
}
void wild_host(int* out, int n) { *(int*)(long(n) << 12) = 1; }
void wild_call(int* out, int n) { ((void (*)())(long(n) << 12))(); }
void wild_free(int* out, int n) { n ? free(&n) : free(out); }
void deep(int* out, int n) { deep(out, n + 1); }
void greedy(int* out, int n)
{
    while(true)
        malloc(n);
}
