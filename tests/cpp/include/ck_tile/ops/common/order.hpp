#pragma once
namespace ck_tile {
enum class FixtureOrder
{
    Rows,
    Columns
};
}
