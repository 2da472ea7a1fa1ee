// A stand-in for the checkout that a policy header lives in.
#pragma once
#ifndef FIXTURE_DEPTH
#define FIXTURE_DEPTH 2
#endif
