/* Which sanitizer this build has. gcc and clang tell in different ways. */
#ifndef CASKIT_SANITIZERS_H
#define CASKIT_SANITIZERS_H

#ifdef __has_feature
#define CK_HAS_FEATURE(feature) __has_feature(feature)
#else
#define CK_HAS_FEATURE(feature) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || CK_HAS_FEATURE(address_sanitizer)
#define CK_WITH_ASAN 1
#else
#define CK_WITH_ASAN 0
#endif

#if defined(__SANITIZE_THREAD__) || CK_HAS_FEATURE(thread_sanitizer)
#define CK_WITH_TSAN 1
#else
#define CK_WITH_TSAN 0
#endif

#endif
