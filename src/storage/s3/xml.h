/* S3's replies, as a flat list of elements. */
#ifndef MDR_STORAGE_S3_XML_H
#define MDR_STORAGE_S3_XML_H

#include "base/buffer.h"

/* Gives each element's name and text as it ends, so children come before their parent, whose text
 * is empty. All of it is in `arena`. MDR_IO when the document is malformed or cut short. */
mdr_status mdr_xml_flatten(mdr_properties *out, mdr_bytes document, mdr_arena *arena,
                           mdr_error *err);

#endif
