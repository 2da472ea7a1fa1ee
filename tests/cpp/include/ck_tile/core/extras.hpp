#pragma once
namespace ck_tile {
template <index_t... Values>
struct sequence
{
};
constexpr index_t get_fixture_banks() { return 48; }
}
