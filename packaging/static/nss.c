/* Even a static glibc loads the modules that /etc/nsswitch.conf names, such as sss or myhostname.
 * They bring the host's libc along, and two of them in one process can crash it.
 * This keeps to the sources that are built in, which from glibc 2.34 on are files and dns. */
#include <nss.h>

#if !__GLIBC_PREREQ(2, 34)
#error "a static fairsync needs glibc 2.34 or later to build"
#endif

__attribute__((constructor)) static void use_only_built_in_sources(void) {
  __nss_configure_lookup("hosts", "files dns");
  __nss_configure_lookup("passwd", "files");
  __nss_configure_lookup("group", "files");
  __nss_configure_lookup("services", "files");
}
