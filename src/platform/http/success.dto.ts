import { ApiProperty } from '@nestjs/swagger';

export class SuccessDto {
  @ApiProperty({ type: Boolean, enum: [true] })
  success!: true;
}
