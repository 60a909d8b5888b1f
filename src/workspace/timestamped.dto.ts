import { ApiProperty } from '@nestjs/swagger';

export abstract class TimestampedDto {
  @ApiProperty()
  id!: string;

  @ApiProperty()
  createdAt!: Date;

  @ApiProperty()
  updatedAt!: Date;
}
