import { ApiProperty } from '@nestjs/swagger';

class ScaffoldFilesDto {
  @ApiProperty()
  pluginYaml!: string;

  @ApiProperty()
  mcpJson!: string;

  @ApiProperty({ description: 'The server, in either language.' })
  serverPy!: string;

  @ApiProperty()
  readme!: string;
}

export class ScaffoldResultDto {
  @ApiProperty({ type: Boolean, enum: [true] })
  ok!: true;

  @ApiProperty({ example: 'stock-tools' })
  id!: string;

  @ApiProperty()
  pluginDir!: string;

  @ApiProperty({ description: 'Full paths.' })
  files!: ScaffoldFilesDto;

  @ApiProperty({ type: [String], example: ['count_stock'] })
  tools!: string[];

  @ApiProperty({ example: 'Scaffolded stock-tools. Reload ainative to register.' })
  message!: string;

  @ApiProperty({ type: [String], description: 'Where the plugin differs from the request.' })
  warnings!: string[];
}
