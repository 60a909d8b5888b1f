// The addon keeps the SqliteError class of the first test file, whose realm the later ones do not share.
require('better-sqlite3/build/Release/better_sqlite3.node').isInitialized = false;
