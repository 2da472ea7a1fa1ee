// What every file sees without an include. These definitions replace CK's own.
#define __cplusplus 202002L
#define __global__
#define __shared__
#define __forceinline__ inline
#define _Pragma(text)
#define CK_TILE_HOST __host__
#define CK_TILE_DEVICE __device__
#define CK_TILE_HOST_DEVICE
#define CK_TILE_DEVICE_EXTERN
#define CK_TILE_HOST_DEVICE_EXTERN
#define CK_DECLARE_ENV_VAR_BOOL(name)

namespace layoutalg_shared {}
namespace std {
template <class T, T V> struct integral_constant : layoutalg_shared::constant<V> {
    using type       = integral_constant;
    using value_type = T;
};
template <bool V> using bool_constant = integral_constant<bool, V>;
using true_type  = bool_constant<true>;
using false_type = bool_constant<false>;
template <class...> using void_t = void;
template <bool Test, class A, class B> struct conditional { using type = conditional_t<Test, A, B>; };
template <bool Test, class T = void> struct enable_if {};
template <class T> struct enable_if<true, T> { using type = T; };
template <bool Test, class T = void> using enable_if_t = typename enable_if<Test, T>::type;
template <class A, class B> struct is_same : bool_constant<is_same_v<A, B>> {};
template <class T> using tuple_size = integral_constant<size_t, T::size()>;
template <class T> constexpr size_t tuple_size_v = T::size();
template <size_t I, class T> struct tuple_element { using type = tuple_element_t<I, T>; };
template <class... Ts> using conjunction = bool_constant<(Ts::value && ...)>;
template <class... Ts> using disjunction = bool_constant<(Ts::value || ...)>;
template <class T> using negation = bool_constant<!T::value>;
template <class... Ts> constexpr bool conjunction_v = (Ts::value && ...);
template <class... Ts> constexpr bool disjunction_v = (Ts::value || ...);
template <class T> constexpr auto move(T value) { return value; }
template <class T> constexpr auto forward(auto value) { return value; }
}

namespace layoutalg_shared {
using std::conditional;
using std::conditional_t;
using std::enable_if;
using std::enable_if_t;
using std::false_type;
using std::true_type;
using std::void_t;

enum struct address_space_enum : uint16_t { generic, global, lds, sgpr, constant, vgpr };
enum struct memory_operation_enum : uint16_t { set, atomic_add, atomic_max, add };

template <class, template <class...> class Probe, class... Ts> struct detector : false_type {};
template <template <class...> class Probe, class... Ts>
struct detector<void_t<Probe<Ts...>>, Probe, Ts...> : true_type {};
template <template <class...> class Probe, class... Ts> using is_detected = typename detector<void, Probe, Ts...>::type;
template <class T> using is_tuple = decltype(std::declval<T&>().IsTuple());
template <class T, class... Ts> using is_any_of = std::bool_constant<(is_same_v<T, Ts> || ...)>;

template <class T> constexpr auto as_operand(auto x) { if constexpr(is_same_v<T, void>) return x; else return T(x); }
template <class A = void, class B = A>
struct plus { constexpr auto operator()(auto a, auto b) const { return as_operand<A>(a) + as_operand<B>(b); } };
template <class A = void, class B = A>
struct minus { constexpr auto operator()(auto a, auto b) const { return as_operand<A>(a) - as_operand<B>(b); } };
template <class A = void, class B = A>
struct multiplies { constexpr auto operator()(auto a, auto b) const { return as_operand<A>(a) * as_operand<B>(b); } };
template <class T> struct maximize { constexpr T operator()(T a, T b) const { return max(a, b); } };
template <class T> struct minimize { constexpr T operator()(T a, T b) const { return min(a, b); } };

constexpr auto integer_divide_floor(auto x, auto y) { return x / y; }
constexpr auto integer_divide_ceil(auto x, auto y) { return (x + y - number<1>{}) / y; }
constexpr auto integer_least_multiple(auto x, auto y) { return y * integer_divide_ceil(x, y); }
constexpr auto abs(auto x) { return x < 0 ? -x : +x; }
constexpr auto clamp(auto x, auto low, auto high) { return min(max(x, low), high); }
constexpr int integer_log2_floor(int x) { return x < 2 ? 0 : 1 + integer_log2_floor(x / 2); }
constexpr bool is_power_of_two_integer(int x) { return x > 0 && (x & (x - 1)) == 0; }
template <bool Test> constexpr auto conditional_expr(auto yes, auto no) { if constexpr(Test) return yes; else return no; }

template <int Begin, int End, int Step>
struct arithmetic_sequence_gen { using type = decltype(range_sequence(Begin, End, Step)); };
template <int Count, int Value>
struct uniform_sequence_gen { using type = decltype(generate_sequence_v2([](auto) { return Value; }, Count)); };
template <int Count, class F> struct sequence_gen { using type = decltype(generate_sequence_v2(F{}, Count)); };
template <class... Sequences> struct sequence_merge { using type = decltype(container_concat(Sequences{}...)); };
template <class... Sequences> using sequence_merge_t = typename sequence_merge<Sequences...>::type;
template <int Count> using make_index_sequence = decltype(range_sequence(0, Count, 1));
template <int Begin, int End, int Step>
struct static_for { constexpr void operator()(auto body) { for_each_number(range_sequence(Begin, End, Step), body); } };
}

namespace std {
using layoutalg_shared::abs;
using layoutalg_shared::clamp;
template <class T = void> struct plus {
    constexpr auto operator()(auto a, auto b) const { return layoutalg_shared::as_operand<T>(layoutalg_shared::plus<T>{}(a, b)); }
};
template <class T = void> struct minus {
    constexpr auto operator()(auto a, auto b) const { return layoutalg_shared::as_operand<T>(layoutalg_shared::minus<T>{}(a, b)); }
};
template <class T = void> struct multiplies {
    constexpr auto operator()(auto a, auto b) const { return layoutalg_shared::as_operand<T>(layoutalg_shared::multiplies<T>{}(a, b)); }
};
}

namespace ck_tile {
using namespace layoutalg_shared;
namespace detail {}
namespace impl {}
template <class T> struct numeric_traits {
    static constexpr int PackedSize = is_any_of<T, pk_int4_t, pk_fp4_t>::value ? 2 : 1;
};
template <int Count> using multi_index = array<int, Count>;
enum struct tile_distribution_pattern { thread_raked, warp_raked, block_raked };

// A view stands for its descriptor: the data behind it plays no part in a layout.
constexpr auto make_tensor_view(auto data, auto descriptor) { return descriptor; }
constexpr auto make_naive_tensor_view(auto data, auto... rest) { return make_naive_tensor_descriptor(rest...); }
constexpr auto make_naive_tensor_view_packed(auto data, auto... rest) {
    return make_naive_tensor_descriptor_packed(rest...);
}
constexpr auto transform_tensor_view(auto... arguments) { return transform_tensor_descriptor(arguments...); }
constexpr auto pad_tensor_view(auto view, auto tile, auto pads) {
    auto transforms = generate_tuple([&](auto i) {
        auto length = view.get_length(i);
        if constexpr(pads[i])
            return make_right_pad_transform(length, integer_least_multiple(length, tile[i]) - length);
        else
            return make_pass_through_transform(length);
    }, pads.size());
    auto dims = generate_tuple([](auto i) { return sequence<i>{}; }, pads.size());
    return transform_tensor_descriptor(view, transforms, dims, dims);
}
}

namespace ck {
using namespace layoutalg_shared;
namespace math { using namespace layoutalg_shared; }
template <int Count> using MultiIndex = StaticallyIndexedArray<int, Count>;
constexpr auto make_vectorize_transform(auto vector_size, auto length) {
    return make_embed_transform(make_tuple(length), make_tuple(vector_size));
}
}

// Used only where CK's headers, which differ between versions, cannot be found.
namespace layoutalg_fallback {
namespace tensor_layout { namespace gemm { struct RowMajor {}; struct ColumnMajor {}; } }
#if defined(__gfx950__) || defined(__gfx1250__)
constexpr int get_n_lds_banks() { return 64; }
#else
constexpr int get_n_lds_banks() { return 32; }
#endif
constexpr int warpSize = ck_tile::get_warp_size();
constexpr int get_n_words_per_128b() { return 4; }
constexpr int get_n_dwords_per_128b() { return 4; }

template <int Threads, int Rows, int Columns, int Vector, ck_tile::tile_distribution_pattern Pattern, int Groups = 1>
struct tile_distribution_encoding_pattern_2d {
    static constexpr auto factors = raked_factors(Threads, Rows, Columns, Vector, Pattern, Groups);
    static constexpr int Y0 = factors[0], Y1 = factors[1], Y2 = factors[2];
    static constexpr int X0 = factors[3], X1 = factors[4], X2 = factors[5];
    static constexpr int warp_size = ck_tile::get_warp_size(), num_warps = Threads / warp_size;
    static constexpr auto make(bool shuffled, bool packed) {
        return raked_distribution(shuffled, packed, Threads, Rows, Columns, Vector, Pattern, Groups);
    }
    template <bool Packed = false> static constexpr auto make_2d_static_tile_distribution() { return make(false, Packed); }
    static constexpr auto make_shuffled_2d_static_tile_distribution() { return make(true, false); }
    static constexpr auto Make2DStaticTileDistribution() { return make(false, false); }
    static constexpr auto MakeShuffled2DStaticTileDistribution() { return make(true, false); }
};
template <auto... Arguments> using TileDistributionEncodingPattern2D = tile_distribution_encoding_pattern_2d<Arguments...>;
}
