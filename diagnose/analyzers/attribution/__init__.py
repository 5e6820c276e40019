"""From lost seconds to their causes."""
