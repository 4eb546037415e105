// Compiles the models in a folder with Cube's own compiler, and prints the SQL of each query.
const fs = require("fs");
const path = require("path");
const { compile, PostgresQuery } = require("@cubejs-backend/schema-compiler");

async function main(folder, queries) {
  const files = fs.readdirSync(folder).map((fileName) => ({
    fileName,
    content: fs.readFileSync(path.join(folder, fileName), "utf8"),
  }));
  const repository = { localPath: () => folder, dataSchemaFiles: async () => files };
  // Cube's Jinja is a native library that npm does not hold. Our files need none, and would fail here.
  const nativeInstance = { newJinjaEngine: () => ({}) };
  const compilers = await compile(repository, { adapter: "postgres", nativeInstance });
  const sql = queries.map((query) => new PostgresQuery(compilers, query).buildSqlAndParams()[0]);
  const cubes = compilers.metaTransformer.cubes.map((cube) => cube.config);
  console.log(JSON.stringify({ cubes, sql }));
}

main(process.argv[2], JSON.parse(process.argv[3])).then(
  () => process.exit(0),
  (error) => (console.error(error), process.exit(1)),
);
